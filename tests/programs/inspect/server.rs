// A server on the loopback that answers each line with its length, and never forgets a request. It prints its
// port, and ends with its input.
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Mutex;

struct Request {
    line: String,
    body: Vec<u8>,
}

static HISTORY: Mutex<Vec<Box<Request>>> = Mutex::new(Vec::new());

fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("{}\nready {}", listener.local_addr().unwrap().port(), std::process::id());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = stream.unwrap();
            for line in BufReader::new(stream.try_clone().unwrap()).lines() {
                let request = Box::new(Request { line: line.unwrap(), body: vec![b'x'; 2000] });
                let answer = format!("{}\n", request.line.len().min(request.body.len()));
                HISTORY.lock().unwrap().push(request);
                stream.write_all(answer.as_bytes()).unwrap();
            }
        }
    });
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}
