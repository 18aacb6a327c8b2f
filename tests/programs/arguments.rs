// Rust's calling convention is unspecified, so only DWARF locations tell where a parameter is.
use std::hint::black_box;

#[inline(never)]
fn lookup(key: &str, limit: i32) {
    black_box(key);
    black_box(limit);
}

fn main() {
    lookup(black_box(&"user:1234"[..5]), black_box(-3));
}
