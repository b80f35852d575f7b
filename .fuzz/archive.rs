//! Any archive gives a package or an error, and no path that leads out of it.
#![no_main]

use std::io::Write;

use davit_repository::Archive;
use flate2::Compression;
use flate2::write::GzEncoder;

/// Few mutations would pass a checksum, so each header that starts a block gets the right one.
fn mend(tar: &mut [u8]) {
    for header in tar.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..262] == *b"ustar") {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut tar, mut gzip) = (bytes.to_vec(), GzEncoder::new(Vec::new(), Compression::none()));
    mend(&mut tar);
    let packed = gzip.write_all(&tar).and_then(|()| gzip.finish()).unwrap();
    for files in
        [bytes, &packed].into_iter().filter_map(|bytes| Archive::parse("a.tgz", bytes).ok()?.files().ok())
    {
        assert!(files.keys().all(|path| !path.starts_with('/') && path.split('/').all(|part| part != "..")));
        if let (Some(package), _) = davit_package::Package::examine(files) {
            package.lint(&[]);
        }
    }
});
