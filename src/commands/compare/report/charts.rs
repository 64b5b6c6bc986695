//! The charts, as SVG.

use std::ops::Range;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::BenchmarkReport;
use super::figures::Figures;
use super::numbers::count;

const PANEL_HEIGHT: u32 = 104;
const KEY_LINE_HEIGHT: u32 = 18;
const INK: RGBColor = RGBColor(0x1f, 0x29, 0x37);
const FAINT: RGBColor = RGBColor(0x5b, 0x64, 0x72);
const GRID: RGBColor = RGBColor(0xe5, 0xe7, 0xeb);
const SHADE: RGBColor = RGBColor(0xfd, 0xf0, 0xcf);
/// Colours that stay apart for colour-blind readers.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0x00, 0x87, 0x62),
    RGBColor(0x7b, 0x4f, 0xb8),
    RGBColor(0xb8, 0x4a, 0x87),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x55, 0x55, 0x55),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A chart is drawn twice, as the wide one would shrink on a phone until its labels cannot be read.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    Wide,
    Narrow,
}

impl Width {
    fn choose<T>(self, wide: T, narrow: T) -> T {
        if self == Self::Wide { wide } else { narrow }
    }
}

impl BenchmarkReport {
    /// Each chart, with a name for its file.
    pub fn charts(&self) -> Result<[(&'static str, String); 2]> {
        self.draw_charts(Width::Wide)
    }

    pub(super) fn narrow_charts(&self) -> Result<[(&'static str, String); 2]> {
        self.draw_charts(Width::Narrow)
    }

    fn draw_charts(&self, width: Width) -> Result<[(&'static str, String); 2]> {
        let all = self.strategies.as_slice();
        let height = 38 + PANEL_HEIGHT * all.len() as u32;
        let shaded = ["Share of reads that missed a change already sent.", "The nightly load is shaded."];
        let hollow = ["Lower is fresher, further right is faster.", "A hollow mark left wrong rows at the end."];
        let stale = svg(width, height, "Stale reads over the night", shaded, |area| stale_reads(area, all, width))?;
        let speed = svg(width, 382, "Speed against freshness", hollow, |area| speed(area, all, width))?;
        Ok([("stale-reads.svg", stale), ("speed-freshness.svg", speed)])
    }
}

/// `height` is that of the drawing, below the title and the sentences of its `key`.
fn svg(
    width: Width,
    height: u32,
    title: &str,
    key: [&str; 2],
    draw: impl FnOnce(&Area<'_>) -> Drawn,
) -> Result<String> {
    let key = width.choose(vec![key.join(" ")], key.map(String::from).into());
    let heading = 40 + KEY_LINE_HEIGHT * key.len() as u32;
    let mut text = String::new();
    let whole = |area: Area<'_>| {
        area.fill(&WHITE)?;
        area.draw_text(title, &bold(21, INK), (16, 12))?;
        for (line, y) in key.iter().zip((36..).step_by(KEY_LINE_HEIGHT as usize)) {
            area.draw_text(line, &font(16, FAINT), (16, y))?;
        }
        draw(&area.margin(heading, 0, 0, 24))?;
        area.present()
    };
    whole(SVGBackend::with_string(&mut text, (width.choose(880, 360), heading + height)).into_drawing_area())
        .map_err(|error| Error::new(Code::Internal, format!("cannot draw a chart: {error}")).caused_by(error))?;
    Ok(text)
}

fn font(size: u32, colour: RGBColor) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&colour)
}

fn bold(size: u32, colour: RGBColor) -> TextStyle<'static> {
    ("sans-serif", size, FontStyle::Bold).into_font().color(&colour)
}

fn coloured(all: &[Figures]) -> impl Iterator<Item = (&Figures, RGBColor)> {
    all.iter().zip(COLOURS.into_iter().cycle())
}

/// A panel for each strategy, on the same scales, as each has a load of its own length.
fn stale_reads(area: &Area<'_>, all: &[Figures], width: Width) -> Drawn {
    let points = |figures: &Figures| {
        let steps = figures.verdict.timeline.iter().filter(|step| step.reads > 0);
        steps.map(|step| (step.second, 100.0 * step.stale as f64 / step.reads as f64)).collect_vec()
    };
    let (end, top) =
        all.iter().flat_map(points).fold((1.0f64, 4.0f64), |(end, top), (x, y)| (end.max(x), top.max(y * 1.1)));
    let mut rest = area.clone();
    for (index, (figures, colour)) in coloured(all).enumerate() {
        let axis = if index + 1 == all.len() { 38 } else { 0 };
        let panel;
        (panel, rest) = rest.split_vertically(PANEL_HEIGHT + axis);
        panel.draw_text(figures.strategy, &bold(17, colour), width.choose((16, 36), (16, 12)))?;
        let wrong_rows = format!("wrong rows: {}", count(figures.verdict.wrong_rows));
        panel.draw_text(&wrong_rows, &font(15, FAINT), width.choose((16, 56), (120, 14)))?;
        if figures.load_missed_the_stream() {
            panel.draw_text("load after stream", &font(15, FAINT), width.choose((16, 74), (240, 14)))?;
        }
        let mut chart = ChartBuilder::on(&panel)
            .margin_top(width.choose(14, 36))
            .y_label_area_size(width.choose(184, 52))
            .x_label_area_size(axis)
            .build_cartesian_2d(0.0..end, 0.0..top)?;
        let load = [(figures.load_began.min(end), 0.0), (figures.load_ended.min(end), top)];
        chart.draw_series([Rectangle::new(load, SHADE.filled())])?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(15, FAINT))
            .x_labels(width.choose(11, 6))
            .y_labels(4)
            .y_label_formatter(&|share| format!("{share:.0}%"))
            .x_label_formatter(&|second| format!("{second}"))
            .x_desc("seconds into the night")
            .draw()?;
        chart
            .draw_series(AreaSeries::new(points(figures), 0.0, colour.mix(0.2)).border_style(colour.stroke_width(2)))?;
    }
    Ok(())
}

fn speed(area: &Area<'_>, all: &[Figures], width: Width) -> Drawn {
    let marks = coloured(all).filter_map(|(figures, colour)| {
        Some((figures, colour, (figures.load.per_second as f64, figures.verdict.delay_ms?.p99.max(1.0))))
    });
    let marks = marks.collect_vec();
    let fastest = marks.iter().map(|(_, _, (rate, _))| *rate).fold(1.0, f64::max);
    let (least, most) = marks.iter().map(|(_, _, (_, delay))| *delay).minmax().into_option().unwrap_or((1.0, 1.0));
    let decades = 10f64.powf((least / 1.3).log10().floor())..10f64.powf((most * 1.3).log10().ceil());
    let mut chart = ChartBuilder::on(area)
        .margin_top(14)
        .margin_left(width.choose(12, 4))
        .margin_bottom(8)
        .y_label_area_size(width.choose(76, 68))
        .x_label_area_size(44)
        .build_cartesian_2d(0.0..fastest * 1.2, decades.log_scale())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(GRID)
        .label_style(font(15, FAINT))
        .x_labels(width.choose(11, 4))
        .y_labels(6)
        .x_label_formatter(&|rate| count(*rate as u64))
        .y_label_formatter(&|ms| if *ms < 999.0 { format!("{ms:.0} ms") } else { format!("{:.0} s", ms / 1e3) })
        .x_desc("nightly load, rows a second")
        .y_desc("time for a change to show, p99 (log scale)")
        .draw()?;
    let centres = marks.iter().map(|(_, _, point)| chart.backend_coord(point)).collect_vec();
    let mut taken = centres.iter().map(|(x, y)| LabelBox { x: x - 8, y: *y, width: 16 }).collect_vec();
    let (base, (columns, _)) = (area.get_base_pixel(), chart.plotting_area().get_pixel_range());
    for ((figures, colour, point), centre) in marks.into_iter().zip(centres) {
        let style = if figures.verdict.wrong_rows == 0 { colour.filled() } else { colour.stroke_width(2) };
        chart.draw_series([Circle::new(point, 7, style)])?;
        let spot = free_spot(centre, figures.strategy, &taken, &columns);
        let style = bold(17, colour).pos(Pos::new(HPos::Center, VPos::Center));
        area.draw_text(figures.strategy, &style, (spot.x + spot.width / 2 - base.0, spot.y - base.1))?;
        taken.push(spot);
    }
    Ok(())
}

/// The space that a mark or a label takes. It is one line high, and its position is the middle of its left edge.
struct LabelBox {
    x: i32,
    y: i32,
    width: i32,
}

/// A place for a mark's label that covers nothing: beside it, or else the nearest above or below. It stays within the
/// chart's `columns` of pixels.
fn free_spot((x, y): (i32, i32), label: &str, taken: &[LabelBox], columns: &Range<i32>) -> LabelBox {
    const LINE: i32 = 17;
    let width = 9 * label.chars().count() as i32 + 4;
    let beside = [x + 10, x - 10 - width].map(|x| LabelBox { x, y, width });
    let lines = (1..=taken.len() as i32).flat_map(|lines| [-lines, lines]);
    let centred = (x - width / 2).min(columns.end - width).max(columns.start);
    let around = lines.map(|lines| LabelBox { x: centred, y: y + lines * LINE, width });
    let covers = |a: &LabelBox, b: &LabelBox| (a.y - b.y).abs() < LINE && a.x < b.x + b.width && b.x < a.x + a.width;
    let is_within = |spot: &LabelBox| columns.start <= spot.x && spot.x + width <= columns.end;
    let is_free = |spot: &LabelBox| is_within(spot) && !taken.iter().any(|other| covers(spot, other));
    beside.into_iter().chain(around).find(is_free).unwrap_or(LabelBox { x: x + 10, y, width })
}
