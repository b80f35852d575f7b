use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::write_tar_bz2_package;
use sha2::{Digest, Sha256};

use super::*;

fn executables(dir: &Path, names: &[&str]) -> Vec<PathBuf> {
    fs::create_dir_all(dir).unwrap();
    let write = |name: &&str| {
        let path = dir.join(name);
        fs::write(&path, format!("the program {name}")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    };
    names.iter().map(write).collect()
}

/// An archive of two programs, and its SHA-256.
fn archive() -> (Vec<u8>, String) {
    let root = tempfile::tempdir().unwrap();
    let paths = executables(&root.path().join("bin"), &["unwanted", "wanted"]);
    let mut bytes = Vec::new();
    write_tar_bz2_package(&mut bytes, root.path(), &paths, CompressionLevel::Lowest, None, None).unwrap();
    let sha256 = davit_download::hex(&Sha256::digest(&bytes));
    (bytes, sha256)
}

fn package<'a>(bytes: &[u8], sha256: &'a str) -> Package<'a> {
    Package { file: "tool-1.tar.bz2", size: bytes.len() as u64, sha256, programs: &["wanted"] }
}

/// A cache whose source gives every request the same answer, and a count of those requests.
fn cache(dir: &Path, head: &str, body: &[u8]) -> (Cache, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let source = format!("http://{}/", listener.local_addr().unwrap());
    let answer = [format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n").as_bytes(), body].concat();
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            count.fetch_add(1, Ordering::SeqCst);
            let _ = stream.write_all(&answer);
        }
    });
    (Cache { dir: dir.to_owned(), source, http: || reqwest::Client::builder().no_proxy() }, requests)
}

fn names(dir: &Path) -> Vec<String> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn a_bad_download_leaves_nothing_and_the_next_one_works() {
    let dir = tempfile::tempdir().unwrap();
    let (bytes, sha256) = archive();
    let package = package(&bytes, &sha256);
    let half = bytes[..bytes.len() / 2].to_vec();
    let whole_length = format!("200 OK\r\nContent-Length: {}", bytes.len());
    for (head, body, complaint) in [
        (whole_length.as_str(), half.clone(), "end of file"),
        ("200 OK", half, "it ended after"),
        ("200 OK", bytes.repeat(2), "it is longer"),
        ("200 OK", vec![0; bytes.len()], "its SHA-256 is"),
        ("404 Not Found", vec![], "404"),
    ] {
        let error = cache(dir.path(), head, &body).0.provide(package).await.unwrap_err().to_string();
        assert!(error.contains(complaint) && error.contains(package.file), "{error}");
        assert_eq!(names(dir.path()), [""; 0], "after {error}");
    }

    let (cache, _) = cache(dir.path(), "200 OK", &bytes);
    let error = cache.provide(Package { programs: &["absent"], ..package }).await.unwrap_err();
    assert!(error.to_string().ends_with("the archive has no bin/absent"), "{error}");
    let found = cache.provide(package).await.unwrap();
    assert_eq!(fs::read_to_string(found.join("wanted")).unwrap(), "the program wanted");
}

#[tokio::test]
async fn concurrent_fetches_download_once_and_keep_only_the_programs() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("partial"), "left by a process that was killed while it unpacked").unwrap();
    let (bytes, sha256) = archive();
    let (cache, requests) = cache(dir.path(), "200 OK", &bytes);

    // Each fetch opens the lock for itself, so they contend exactly as processes do.
    let fetches = (0..4).map(|_| cache.provide(package(&bytes, &sha256)));
    for found in futures::future::try_join_all(fetches).await.unwrap() {
        assert_eq!(names(&found), ["wanted"]);
        assert_eq!(fs::read_to_string(found.join("wanted")).unwrap(), "the program wanted");
        assert!(find(found.as_os_str(), "wanted").is_some(), "it is not executable");
    }
    assert_eq!(requests.load(Ordering::SeqCst), 1);
    assert_eq!(names(dir.path()), ["tool-1"]);
}

#[tokio::test]
async fn a_platform_without_builds_needs_every_program_on_path() {
    let dir = tempfile::tempdir().unwrap();
    let find = || Programs::find_or_fetch_for(dir.path().as_os_str(), "macos", "aarch64");
    executables(dir.path(), &["kubectl", "kube-apiserver"]);
    let error = find().await.unwrap_err().to_string();
    for part in ["needs etcd, kube-controller-manager,", "macos on aarch64", "davit demo --context"] {
        assert!(error.contains(part), "{error}");
    }
    executables(dir.path(), &["etcd", "kube-controller-manager"]);
    assert_eq!(find().await.unwrap().etcd, dir.path().join("etcd"));
}
