//! The safetensors file in which models and checkpoints are kept: versioned, checksummed, and
//! replaced atomically.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;

use safetensors::tensor::{Dtype, Metadata, SafeTensors, TensorView};

use crate::error::{ensure, invalid};
use crate::{Error, Key, Result};

/// The newest format, of both models and checkpoints. Every older one must stay readable.
const FORMAT: u32 = 1;
/// The limit that safetensors sets.
const LONGEST_HEADER: u32 = 100_000_000;

pub(crate) struct Container {
    texts: BTreeMap<String, String>,
    tensors: BTreeMap<String, (Dtype, Vec<usize>, Vec<u8>)>,
}

fn with_path(path: &Path) -> impl Fn(std::io::Error) -> Error + '_ {
    move |error| std::io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
}

impl Container {
    pub(crate) fn new(kind: &str) -> Self {
        let texts =
            [("gibbsfit".to_owned(), kind.to_owned()), ("format".to_owned(), FORMAT.to_string())];
        Self { texts: texts.into(), tensors: BTreeMap::new() }
    }

    pub(crate) fn set_text(&mut self, name: &str, text: String) {
        self.texts.insert(name.to_owned(), text);
    }

    /// An empty `shape` means flat.
    pub(crate) fn set_bytes(&mut self, name: &str, shape: Vec<usize>, bytes: Vec<u8>) {
        let shape = if shape.is_empty() { vec![bytes.len()] } else { shape };
        self.tensors.insert(name.to_owned(), (Dtype::U8, shape, bytes));
    }

    pub(crate) fn set_floats(&mut self, name: &str, values: &[f64]) {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.tensors.insert(name.to_owned(), (Dtype::F64, vec![values.len()], bytes));
    }

    pub(crate) fn text(&self, name: &str) -> Result<&str> {
        self.texts
            .get(name)
            .map(String::as_str)
            .ok_or_else(|| invalid!("the file lacks its {name}"))
    }

    fn tensor(&self, name: &str, wanted: Dtype) -> Result<(&[usize], &[u8])> {
        let found = self.tensors.get(name).filter(|(dtype, ..)| *dtype == wanted);
        found
            .map(|(_, shape, bytes)| (&shape[..], &bytes[..]))
            .ok_or_else(|| invalid!("the file lacks its {name}"))
    }

    pub(crate) fn bytes(&self, name: &str) -> Result<(&[usize], &[u8])> {
        self.tensor(name, Dtype::U8)
    }

    pub(crate) fn floats(&self, name: &str) -> Result<Vec<f64>> {
        let (_, bytes) = self.tensor(name, Dtype::F64)?;
        Ok(bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect())
    }

    pub(crate) fn tensor_names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    fn checksum(&self) -> String {
        let texts = self.texts.iter().map(|(name, text)| (name, text.as_bytes()));
        let all = texts.chain(self.tensors.iter().map(|(name, tensor)| (name, &tensor.2[..])));
        format!("{:016x}", all.fold(Key(0), |key, (name, bytes)| key.named(name).named(bytes)).0)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let failed = |error| invalid!("cannot write {}: {error}", path.display());
        let views = self.tensors.iter().map(|(name, (dtype, shape, bytes))| {
            Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?))
        });
        let views = views.collect::<std::result::Result<Vec<_>, _>>().map_err(failed)?;
        let metadata =
            self.texts.clone().into_iter().chain([("checksum".to_owned(), self.checksum())]);
        let bytes = safetensors::serialize(views, Some(metadata.collect())).map_err(failed)?;
        write_atomically(path, &bytes).map_err(with_path(path))
    }

    pub(crate) fn read(path: &Path, kind: &str) -> Result<Self> {
        let name = path.display();
        let foreign = || invalid!("{name} is not a gibbsfit {kind} file");
        // A foreign file, however large, is told by its first bytes.
        let (mut file, mut bytes) =
            (std::fs::File::open(path).map_err(with_path(path))?, Vec::new());
        (&mut file).take(9).read_to_end(&mut bytes).map_err(with_path(path))?;
        ensure!(
            bytes.len() == 9,
            "{name} is truncated, or not a gibbsfit {kind} file: it has {} bytes",
            bytes.len()
        );
        if bytes[4..] != *b"\0\0\0\0{" {
            return Err(foreign());
        }
        let damage = |cause: &str| {
            invalid!("{name} is truncated or damaged ({cause}); restore it from a copy")
        };
        let header_len = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        let mut header = (&mut file).take(u64::from(header_len.clamp(1, LONGEST_HEADER)) - 1);
        header.read_to_end(&mut bytes).map_err(with_path(path))?;
        let header: Metadata =
            serde_json::from_slice(&bytes[8..]).map_err(|error| damage(&error.to_string()))?;
        header.metadata().as_ref().and_then(|texts| texts.get("gibbsfit")).ok_or_else(foreign)?;
        // One byte too many is enough to show a file that is longer than its header says.
        let mut rest = file.take((header.data_len() as u64).saturating_add(1));
        rest.read_to_end(&mut bytes).map_err(with_path(path))?;
        let damaged = |error: safetensors::SafeTensorError| damage(&error.to_string());
        let mut texts: BTreeMap<_, _> = SafeTensors::read_metadata(&bytes)
            .map_err(damaged)?
            .1
            .metadata()
            .clone()
            .unwrap_or_default()
            .into_iter()
            .collect();
        let found = texts.get("gibbsfit").ok_or_else(foreign)?;
        ensure!(found == kind, "{name} is a gibbsfit {found} file, not a {kind} file");
        let format: u32 =
            texts.get("format").and_then(|text| text.parse().ok()).ok_or_else(foreign)?;
        ensure!(
            format <= FORMAT,
            "{name} has format {format}, which is newer than this version reads ({FORMAT}); upgrade gibbsfit"
        );
        let (checksum, tensors) =
            (texts.remove("checksum"), SafeTensors::deserialize(&bytes).map_err(damaged)?);
        let tensors = tensors.iter().map(|(name, it)| {
            (name.to_owned(), (it.dtype(), it.shape().to_vec(), it.data().to_vec()))
        });
        let container = Self { texts, tensors: tensors.collect() };
        ensure!(
            checksum == Some(container.checksum()),
            "{name} is damaged: its checksum is wrong; restore it from a copy"
        );
        Ok(container)
    }
}

/// Whatever happens on the way, `path` holds either the old content or all of the new.
fn write_atomically(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    // Through a link, to the file that it names.
    let path = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Not `tempfile_in`, whose files only their owner may read.
    let mut file = tempfile::Builder::new()
        .prefix(".gibbsfit-")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Ok(old) = std::fs::metadata(&path) {
        if !old.is_file() {
            return Err(std::io::Error::other("not a regular file"));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
