// Waits for its standard input, under known values.
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

fn listen(count: Option<u32>, word: &str) {
    let name = String::from("north");
    let sizes = vec![1u32, 2, 3];
    let part = &sizes[1..];
    let (wide, missing, letter) = (Some(1u128 << 100), None::<u128>, 'é');
    let (counted, shared, boxed) = (Rc::new(4u8), Arc::new(String::from("south")), Box::new(5i64));
    let (map, set) = (HashMap::from([("key", 6u16)]), HashSet::from([7i32]));
    let _ = std::io::stdin().read_line(&mut String::new());
    println!("{:?}", (count, word, name, part, wide, missing, letter, counted, shared, boxed, map, set));
}

fn main() {
    listen(Some(42), "hello");
}
