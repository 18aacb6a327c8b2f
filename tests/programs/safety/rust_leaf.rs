// A leaf keeps its uretprobe, although Rust can unwind and gives each thread a signal stack.
// build: rustc -O -g $SRC -o prog
// trace: -f rust_leaf::leaf,rust_leaf::checked
// expect: rust_leaf::leaf calls 10
// timed: rust_leaf::checked 10
// method: rust_leaf::leaf uretprobe, rust_leaf::checked exits
use std::hint::black_box;

#[inline(never)]
fn leaf(n: u64) -> u64 {
    n.wrapping_mul(31) ^ 5
}

#[inline(never)]
fn checked(n: u64) -> u64 {
    std::thread::sleep(std::time::Duration::from_millis(1));
    assert!(n % 2 == 0);
    n
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for n in 0..10 {
        let passed = std::panic::catch_unwind(|| checked(black_box(n))).is_ok();
        println!("{} {passed}", leaf(black_box(n)));
    }
}
