// Rust's calling convention is unspecified, so only DWARF locations tell where a parameter is.

// Debian 12's rustc has no std::hint::black_box.
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn lookup(key: &str, limit: i32) {
    black_box(key);
    black_box(limit);
}

fn main() {
    lookup(black_box(&"user:1234"[..5]), black_box(-3));
}
