// Each collection and smart pointer keeps a different number of payloads of 100,000 bytes.
#![allow(dead_code)]
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

struct Payload {
    data: Vec<u8>,
}

fn payload() -> Payload {
    Payload { data: vec![1; 100_000] }
}

trait Plugin: Send + Sync {
    fn size(&self) -> usize;
}

struct Recorder {
    id: u64,
    frames: Payload,
}

impl Plugin for Recorder {
    fn size(&self) -> usize {
        self.frames.data.len()
    }
}

enum Message {
    Quit,
    Text(String),
    File { body: Box<Payload> },
}

struct Store {
    vector: Vec<Payload>,
    deque: VecDeque<Payload>,
    table: HashMap<u32, Box<Payload>>,
    names: HashSet<String>,
    tree: BTreeMap<u32, Option<Payload>>,
    plugins: Vec<Box<dyn Plugin>>,
    shared: Arc<dyn Plugin>,
    slice: Box<[Payload]>,
    text: Arc<str>,
    messages: Vec<Message>,
    locked: Arc<Mutex<Payload>>,
}

static STORE: Mutex<Option<Store>> = Mutex::new(None);

thread_local!(static SCRATCH: RefCell<Vec<Payload>> = RefCell::new(Vec::new()));

struct Node {
    next: Option<Rc<RefCell<Node>>>,
    previous: Weak<RefCell<Node>>,
    payload: Payload,
}

#[inline(never)]
fn lose_cycle() {
    let new = || Rc::new(RefCell::new(Node { next: None, previous: Weak::new(), payload: payload() }));
    let (first, second) = (new(), new());
    second.borrow_mut().previous = Rc::downgrade(&first);
    second.borrow_mut().next = Some(first.clone());
    first.borrow_mut().next = Some(second);
}

#[inline(never)]
fn fill() -> Store {
    let recorder = || Recorder { id: 1, frames: payload() };
    let mut store = Store {
        vector: (0..5).map(|_| payload()).collect(),
        deque: (0..8).map(|_| payload()).collect(),
        table: (0..20).map(|i| (i, Box::new(payload()))).collect(),
        names: (0..7).map(|i| i.to_string().repeat(100_000)).collect(),
        tree: (0..800).map(|i| (i, if i % 100 == 0 { Some(payload()) } else { None })).collect(),
        plugins: (0..9).map(|_| Box::new(recorder()) as Box<dyn Plugin>).collect(),
        shared: Arc::new(recorder()),
        slice: (0..3).map(|_| payload()).collect(),
        text: "x".repeat(100_000).into(),
        messages: vec![Message::Quit, Message::Text("x".repeat(100_000)), Message::File { body: Box::new(payload()) }],
        locked: Arc::new(Mutex::new(payload())),
    };
    // What is moved leaves stale pointers behind, in room that the collections keep.
    store.deque.drain(..4);
    store.deque.push_back(store.vector.pop().unwrap());
    for i in 6..20 {
        let moved = store.table.remove(&i).unwrap();
        SCRATCH.with(|scratch| scratch.borrow_mut().push(*moved));
    }
    store
}

#[inline(never)]
fn finish(pending: &BTreeMap<u32, Payload>) {
    if std::env::args().count() > 1 {
        println!("ready");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
    if pending.len() > 0 {
        std::process::exit(0);
    }
}

fn main() {
    *STORE.lock().unwrap() = Some(fill());
    for _ in 0..20 {
        lose_cycle();
    }
    let pending: BTreeMap<u32, Payload> = (0..13).map(|i| (i, payload())).collect();
    finish(&pending);
}
