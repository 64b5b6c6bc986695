//! A picture as text, DOT, Mermaid or JSON. In each, a name stays text.

use itertools::{Itertools, chain};
use serde_json::{Value as Json, json};

use super::{Dataflow, Edge, Kind, Picture, Unit};
use crate::error::Place;

/// More names than this are counted on an edge of a drawing.
const MOST_NAMED: usize = 6;

impl Picture {
    fn label(&self, node: usize) -> String {
        match self.nodes.get_index(node) {
            Some(((Kind::Topic, name), _)) => format!("topic {name}"),
            Some(((_, name), true)) => format!("{name} (guessed)"),
            other => other.map(|((_, name), _)| name.clone()).unwrap_or_default(),
        }
    }

    fn kind(&self, node: usize) -> Kind {
        self.nodes.keys()[node].0
    }

    fn parts(&self, by_island: bool) -> Vec<Vec<usize>> {
        if by_island { self.islands() } else { vec![(0..self.nodes.len()).collect()] }
    }

    /// Each node, with what leads to it below.
    pub fn text(&self, by_island: bool) -> String {
        let (incoming, mut lines) = (self.edges.iter().into_group_map_by(|((_, to), _)| *to), Vec::new());
        let margin = if by_island { "  " } else { "" };
        let label = |node| match self.kind(node) {
            Kind::Module if by_island => format!("module {}", self.label(node)),
            _ => self.label(node),
        };
        for (part, number) in self.parts(by_island).into_iter().zip(1..) {
            lines.extend(by_island.then(|| format!("island {number}")));
            for node in part {
                lines.push(format!("{margin}{}", label(node)));
                for ((from, _), edge) in incoming.get(&node).into_iter().flatten() {
                    let notes =
                        chain!(edge.via.iter().map(String::as_str), edge.guessed.then_some("guessed")).join(", ");
                    let notes = if notes.is_empty() { notes } else { format!("  ({notes})") };
                    lines.push(format!(
                        "{margin}  {} {}{notes}",
                        if edge.order_only { "<." } else { "<-" },
                        label(*from)
                    ));
                }
            }
        }
        lines.iter().map(|line| line.replace(char::is_control, " ")).join("\n")
    }

    pub fn dot(&self, by_island: bool) -> String {
        let plain = |text: &str| {
            text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
        };
        let mut lines = vec!["digraph plan {".to_owned(), "  rankdir=LR".into()];
        for (part, number) in self.parts(by_island).into_iter().zip(1..) {
            lines.extend(by_island.then(|| format!("  subgraph cluster_{number} {{")));
            lines.extend(part.into_iter().map(|node| {
                let shape = ["box", "cylinder", "cds", "folder"][self.kind(node) as usize];
                format!("  n{node} [shape={shape}, label=\"{}\"]", plain(&self.label(node)))
            }));
            lines.extend(by_island.then(|| "  }".into()));
        }
        lines.extend(self.edges.iter().map(|((from, to), edge)| {
            let (label, style) = (
                edge.labels().iter().map(|it| plain(it)).join(r"\n"),
                if edge.order_only { "dashed" } else { "solid" },
            );
            format!("  n{from} -> n{to} [style={style}, label=\"{label}\"]")
        }));
        lines.join("\n") + "\n}"
    }

    pub fn mermaid(&self, by_island: bool) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (part, number) in self.parts(by_island).into_iter().zip(1..) {
            lines.extend(by_island.then(|| format!("  subgraph island{number} [\"island {number}\"]")));
            lines.extend(part.into_iter().map(|node| {
                let (open, close) = [("[", "]"), ("[(", ")]"), (">", "]"), ("[[", "]]")][self.kind(node) as usize];
                format!("  n{node}{open}\"{}\"{close}", for_mermaid(&self.label(node)))
            }));
            lines.extend(by_island.then(|| "  end".into()));
        }
        lines.extend(self.edges.iter().map(|((from, to), edge)| {
            let label = edge.labels().iter().map(|it| for_mermaid(it)).join("<br>");
            let label = if label.is_empty() { label } else { format!("|\"{label}\"|") };
            format!("  n{from} {}{label} n{to}", if edge.order_only { "-.->" } else { "-->" })
        }));
        lines.join("\n")
    }

    pub fn json(&self, flow: &Dataflow) -> Json {
        let islands = self
            .islands()
            .into_iter()
            .zip(1..)
            .flat_map(|(nodes, island)| nodes.into_iter().map(move |node| (node, island)));
        let name = |node: usize| self.nodes.keys()[node].1.clone();
        let node =
            |(node, island): (usize, usize)| json!({ "name": name(node), "kind": self.kind(node), "island": island });
        let edge = |(&(from, to), edge): (&(usize, usize), &Edge)| {
            let ends =
                json!({ "from": name(from), "from_kind": self.kind(from), "to": name(to), "to_kind": self.kind(to) });
            placed(ends, json!({ "via": edge.via, "order_only": edge.order_only }), edge.at.as_ref())
        };
        json!({
            "format": 1,
            "modules": Json::from_iter(flow.units.iter().map(|unit| unit.json(flow))),
            "nodes": Json::from_iter(islands.sorted().map(node)),
            "edges": Json::from_iter(self.edges.iter().map(edge)),
        })
    }
}

impl Edge {
    fn labels(&self) -> Vec<String> {
        let more = self.via.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {} more", more + 1));
        chain!(self.via.iter().take(MOST_NAMED).cloned(), more, self.guessed.then(|| "guessed".into())).collect()
    }
}

impl Unit {
    fn json(&self, flow: &Dataflow) -> Json {
        let uses = [("read", &self.reads), ("write", &self.writes)].into_iter().flat_map(|(access, tables)| {
            tables
                .iter()
                .map(move |(table, at)| placed(json!({ "table": table }), json!({ "access": access }), Some(at)))
        });
        let guesses = self.guesses.iter().map(|(at, cause)| placed(json!({}), json!({ "cause": cause }), Some(at)));
        let own = json!({
            "reads": self.reads.keys().sorted().collect_vec(),
            "writes": self.writes.keys().sorted().collect_vec(),
            "guessed": !self.guesses.is_empty(),
            "after": self.parents.keys().map(|&parent| &flow.units[parent].name).collect_vec(),
            "tags": self.tags,
            "stage": self.stage,
            "uses": Json::from_iter(uses),
            "guesses": Json::from_iter(guesses),
        });
        placed(json!({ "name": self.name }), own, Some(&self.at))
    }
}

/// The members of both objects, and then a file and a line.
fn placed(first: Json, second: Json, at: Option<&Place>) -> Json {
    let place = json!({ "file": at.map(|at| &at.origin.name), "line": at.map(|at| at.line).filter(|line| *line > 0) });
    [first, second, place]
        .iter()
        .filter_map(Json::as_object)
        .flatten()
        .map(|(key, value)| (key, value.clone()))
        .collect()
}

/// Mermaid reads HTML and Markdown in a label, so all that could be either is written as its number.
fn for_mermaid(text: &str) -> String {
    let padded = chain!([' '], text.chars(), [' ']);
    let one = |(before, c, after): (char, char, char)| match c {
        '[' | ']' | ',' => c.to_string(),
        '_' | '.' | '-' | ' ' if before.is_alphanumeric() && after.is_alphanumeric() => c.to_string(),
        _ if c.is_alphanumeric() => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    padded.tuple_windows().map(one).collect()
}
