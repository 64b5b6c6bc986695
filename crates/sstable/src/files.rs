//! The files of one SSTable: their names, and their way from temporary names to final ones.
//!
//! Cassandra's tools take any name of four parts between hyphens for a part of an SSTable, even `nb-7-big-Data.db.tmp`.
//! So a temporary name has no hyphen: `unfinished.7.Data.db.tmp` becomes `nb-7-big-Data.db`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::Error;

const BUFFER_LENGTH: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Component {
    CompressionInfo,
    Data,
    Digest,
    Filter,
    Index,
    Statistics,
    Summary,
    TableOfContents,
}

impl Component {
    /// Everything but `Data.db`, by which the tools find an SSTable.
    const BESIDE_DATA: [Component; 7] = [
        Component::CompressionInfo,
        Component::Digest,
        Component::Filter,
        Component::Index,
        Component::Statistics,
        Component::Summary,
        Component::TableOfContents,
    ];

    fn all() -> impl Iterator<Item = Component> {
        Component::BESIDE_DATA.into_iter().chain([Component::Data])
    }

    fn name(self) -> &'static str {
        match self {
            Component::CompressionInfo => "CompressionInfo.db",
            Component::Data => "Data.db",
            Component::Digest => "Digest.crc32",
            Component::Filter => "Filter.db",
            Component::Index => "Index.db",
            Component::Statistics => "Statistics.db",
            Component::Summary => "Summary.db",
            Component::TableOfContents => "TOC.txt",
        }
    }

    fn temporary_name(self, generation: u32) -> String {
        format!("unfinished.{generation}.{}.tmp", self.name())
    }

    fn final_name(self, generation: u32) -> String {
        format!("nb-{generation}-big-{}", self.name())
    }
}

/// Whether this crate makes files of this name, final or temporary.
pub fn is_component(file_name: &str) -> bool {
    let Some(generation) = file_name.split(['-', '.']).nth(1).and_then(|digits| digits.parse().ok()) else {
        return false;
    };
    Component::all()
        .any(|part| file_name == part.final_name(generation) || file_name == part.temporary_name(generation))
}

/// Removes the files that it made when it is dropped, unless all of them were published.
#[derive(Debug)]
pub(crate) struct Files {
    folder: PathBuf,
    generation: u32,
    made: Vec<PathBuf>,
}

impl Files {
    pub fn new(folder: &Path, generation: u32) -> Result<Files, Error> {
        // The tools would pass over such an SSTable, and report success.
        if i32::try_from(generation).is_err() {
            return Err(Error::Misuse("the generation must be below 2^31"));
        }
        Ok(Files { folder: folder.to_owned(), generation, made: Vec::new() })
    }

    /// Creates a component under its temporary name. End it with [`sync`].
    pub fn create(&mut self, component: Component) -> io::Result<BufWriter<File>> {
        let path = self.temporary_path(component);
        let file = File::create_new(&path)?;
        self.made.push(path);
        Ok(BufWriter::with_capacity(BUFFER_LENGTH, file))
    }

    /// Writes and syncs a whole component.
    pub fn write(&mut self, component: Component, parts: &[&[u8]]) -> io::Result<()> {
        let mut file = self.create(component)?;
        for part in parts {
            file.write_all(part)?;
        }
        sync(file)
    }

    /// Adds the table of contents, once every other component is written.
    pub fn finish(mut self) -> io::Result<Finished> {
        let contents: String = Component::all().flat_map(|component| [component.name(), "\n"]).collect();
        self.write(Component::TableOfContents, &[contents.as_bytes()])?;
        let bytes = self.made.iter().map(|path| Ok(fs::metadata(path)?.len())).sum::<io::Result<u64>>()?;
        Ok(Finished { files: self, bytes })
    }

    fn temporary_path(&self, component: Component) -> PathBuf {
        self.folder.join(component.temporary_name(self.generation))
    }

    /// Gives components their final names, so that they have them after a power failure too.
    fn rename(&mut self, components: &[Component]) -> io::Result<()> {
        for &component in components {
            let (from, to) = (self.temporary_path(component), self.folder.join(component.final_name(self.generation)));
            if to.try_exists()? {
                return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("{} exists already", to.display())));
            }
            fs::rename(&from, &to)?;
            self.made.retain(|path| *path != from);
            self.made.push(to);
        }
        File::open(&self.folder)?.sync_all()
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        // Backwards, so that a renamed `Data.db` never stands without the rest. There is nobody to tell of a failure.
        for path in self.made.iter().rev() {
            let _ = fs::remove_file(path);
        }
    }
}

pub(crate) fn sync(file: BufWriter<File>) -> io::Result<()> {
    file.into_inner()?.sync_all()
}

/// A whole SSTable on disk, under temporary names. It holds no open file, and dropping it removes the files.
#[derive(Debug)]
#[must_use = "the files are removed unless they are published"]
pub struct Finished {
    files: Files,
    bytes: u64,
}

impl Finished {
    /// The size of all its files.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Renames the files to `nb-GENERATION-big-*`, with `Data.db` last. It replaces no file, and if it fails it
    /// leaves none of its own.
    pub fn publish(mut self) -> Result<(), Error> {
        self.files.rename(&Component::BESIDE_DATA)?;
        self.files.rename(&[Component::Data])?;
        self.files.made.clear();
        Ok(())
    }
}
