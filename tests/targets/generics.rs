// Work for the compiler: each use of `index` is a type of its own, with its own copy of the collections.
use std::collections::BTreeMap;

fn index<const N: usize>() -> usize {
    let mut words: Vec<_> = std::env::args().map(|word| ([word.len(); N], word)).collect();
    words.sort();
    words.into_iter().collect::<BTreeMap<_, _>>().len()
}

macro_rules! sum_over {
    ($($size:literal)*) => { 0 $(+ index::<$size>())* };
}

fn main() {
    println!("{}", sum_over!(1 2 3 4));
}
