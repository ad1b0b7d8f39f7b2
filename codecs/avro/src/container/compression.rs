//! The codecs of the specification. None inflates a block beyond the limit.

use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use lzma_rust2::{DICT_SIZE_MIN, XzOptions, XzReader, XzWriter};
use schemaduct_value::{Error, ErrorKind, Limits, Result, excerpt};

/// How the blocks of a container file are compressed. Avro calls this its codec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    Null,
    /// RFC 1951, which every Avro library reads.
    Deflate,
    /// Snappy, followed by a CRC-32 of the data.
    Snappy,
    /// Zstandard.
    Zstandard,
    /// bzip2.
    Bzip2,
    /// xz.
    Xz,
}

/// Twice the dictionary of xz's highest preset, and the window that zstd allows by default.
const XZ_MEMORY_KIB: u32 = 128 << 10;

impl Compression {
    /// Every one.
    pub const ALL: [Self; 6] = [Self::Null, Self::Deflate, Self::Snappy, Self::Zstandard, Self::Bzip2, Self::Xz];

    /// Its name in a file's header.
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
            Self::Zstandard => "zstandard",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
        }
    }

    /// Refuses a block whose stored size shows that it cannot keep to the limit.
    pub(super) fn check_stored(self, bytes: usize, limits: &Limits) -> Result<()> {
        // Data that does not compress grows, most of all under Snappy: by a sixth.
        let least_inflated = if self == Self::Null { bytes } else { (bytes - bytes / 4).saturating_sub(1024) };
        check_block(least_inflated, limits)
    }

    pub(super) fn compress(self, data: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Null => out.extend_from_slice(data),
            Self::Deflate => _ = flate2::bufread::DeflateEncoder::new(data, Default::default()).read_to_end(out)?,
            Self::Snappy => {
                out.extend(snap::raw::Encoder::new().compress_vec(data)?);
                out.extend(crc32fast::hash(data).to_be_bytes());
            }
            Self::Zstandard => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.include_checksum(true)?;
                out.extend(compressor.compress(data)?);
            }
            Self::Bzip2 => _ = bzip2::bufread::BzEncoder::new(data, Default::default()).read_to_end(out)?,
            Self::Xz => {
                // Writer and reader set up the whole dictionary for each block, so it is no larger than the data.
                let mut options = XzOptions::with_preset(6);
                let dictionary = &mut options.lzma_options.dict_size;
                *dictionary = data.len().clamp(DICT_SIZE_MIN as usize, *dictionary as usize) as u32;
                let mut writer = XzWriter::new(out, options)?;
                writer.write_all(data)?;
                writer.finish()?;
            }
        }
        Ok(())
    }

    /// Replaces `out` with the data of a block.
    pub(super) fn inflate(self, stored: &[u8], out: &mut Vec<u8>, limits: &Limits) -> Result<()> {
        out.clear();
        let cap = (limits.message_bytes as u64).saturating_add(1);
        let mut read = |stream: &mut dyn Read| stream.take(cap).read_to_end(out);
        let result = match self {
            Self::Null => read(&mut &*stored),
            // Bytes after the stream are allowed, since Python's libraries leave part of a zlib checksum there.
            Self::Deflate => read(&mut flate2::bufread::DeflateDecoder::new(stored)),
            Self::Snappy => return inflate_snappy(stored, out, limits),
            Self::Zstandard => zstd::Decoder::with_buffer(stored).and_then(|mut stream| read(&mut stream)),
            Self::Bzip2 => read(&mut bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Xz => read(&mut XzReader::new_mem_limit(stored, true, XZ_MEMORY_KIB)),
        };
        check_block(result.map_err(|cause| self.damaged(cause))?, limits)
    }

    fn damaged(self, cause: impl fmt::Display) -> Error {
        Error::malformed(format_args!("the block is not valid {} data: {cause}", self.name()))
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::malformed(format_args!("the codec {} is not one of {known}", excerpt(name)))
        })
    }
}

fn inflate_snappy(stored: &[u8], out: &mut Vec<u8>, limits: &Limits) -> Result<()> {
    let snappy = Compression::Snappy;
    let (stored, checksum) = stored.split_last_chunk().ok_or_else(|| snappy.damaged("it has no checksum"))?;
    let len = snap::raw::decompress_len(stored).map_err(|cause| snappy.damaged(cause))?;
    check_block(len, limits)?;
    out.resize(len, 0);
    snap::raw::Decoder::new().decompress(stored, out).map_err(|cause| snappy.damaged(cause))?;
    if crc32fast::hash(out) != u32::from_be_bytes(*checksum) {
        return Err(snappy.damaged("its checksum does not match"));
    }
    Ok(())
}

fn check_block(bytes: usize, limits: &Limits) -> Result<()> {
    let limit = limits.message_bytes;
    if bytes > limit {
        let message = format_args!("the block's size in bytes is over the limit of {limit} (limits.message)");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}
