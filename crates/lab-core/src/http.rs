//! As much of an HTTP server as the fakes need: one request on each connection.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use itertools::Itertools;
use reqwest::header::{CONTENT_TYPE, HeaderMap};

pub struct Request {
    pub line: String,
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, Vec<String>>,
    pub body: String,
}

impl Request {
    /// Empty if it was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |values| &values[0])
    }
}

pub fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next().unwrap_or_default();
    let words = line.split(' ').map(String::from).collect_tuple();
    let (method, path, _version) = words.ok_or(io::ErrorKind::InvalidData)?;
    let header =
        |line: String| line.split_once(':').map(|(name, it)| (name.to_lowercase(), it.trim().into()));
    let headers = lines.filter_map(header).into_group_map();
    let mut request = Request { line, method, path, headers, body: String::new() };
    reader.take(request.header("content-length").parse().unwrap_or(0)).read_to_string(&mut request.body)?;
    Ok(request)
}

/// Of the `headers`, which may be a real service's, it sends only the content's type and those with `x-`.
pub fn write(mut stream: &TcpStream, status: u16, headers: &HeaderMap, body: &str) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
    for (name, value) in headers.iter().filter(|(it, _)| *it == CONTENT_TYPE || it.as_str().starts_with("x-"))
    {
        head += &format!("{name}: {}\r\n", value.to_str().unwrap_or_default());
    }
    stream.write_all(format!("{head}\r\n{body}").as_bytes())
}
