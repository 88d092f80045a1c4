// Computes below the frames that Rust's runtime puts around main.
fn opaque(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn sum(limit: u64) -> u64 {
    (0..limit).map(opaque).sum()
}

fn main() {
    eprintln!("ready");
    loop {
        opaque(sum(opaque(1_000_000))); // mark: toil
    }
}
