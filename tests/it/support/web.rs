//! A web server on loopback, for a folder. The start of a path can make it misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub struct Web {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

/// `/moved/…` redirects, `/cut/…` sends half, `/silent/…` never answers, and `/broken/…` fails. As a proxy it serves
/// the same for any host.
fn answer(mut stream: TcpStream, folder: &Path, requests: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
    requests.lock().unwrap().push(target.into());
    let path = target.strip_prefix("http://").map_or(target, |rest| &rest[rest.find('/').unwrap()..]);
    let (manner, rest) = path[1..].split_once('/').unwrap_or(("", &path[1..]));
    let (status, body) = match (manner, std::fs::read(folder.join(rest))) {
        ("silent", _) => return stream.read(&mut [0]).map(drop),
        ("moved", _) => (format!("302 Found\r\nLocation: /{rest}"), Vec::new()),
        ("broken", _) => ("503 Service Unavailable".into(), Vec::new()),
        (_, Ok(body)) => ("200 OK".into(), body),
        (_, Err(_)) => ("404 Not Found".into(), Vec::new()),
    };
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())?;
    stream.write_all(&body[..body.len() / if manner == "cut" { 2 } else { 1 }])
}

impl Web {
    pub fn serve(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = web.requests.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| drop(answer(stream, &folder, &requests)))
        });
        web
    }

    /// Those since it was last asked.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
