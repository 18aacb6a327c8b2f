// A leaf keeps its uretprobe, although Rust can unwind and gives each thread a signal stack.
// build: rustc -O -g $SRC -o prog
// trace: -f rust_leaf::leaf,rust_leaf::checked,rust_leaf::nap
// expect: rust_leaf::leaf calls 10
// timed: rust_leaf::checked 10, rust_leaf::nap 10
// method: rust_leaf::leaf uretprobe, rust_leaf::checked exits

// Debian 12's rustc has no std::hint::black_box.
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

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

// Its tail call goes through the GOT.
#[inline(never)]
fn nap(time: std::time::Duration) {
    std::thread::sleep(time)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for n in 0..10 {
        nap(black_box(std::time::Duration::from_millis(1)));
        let passed = std::panic::catch_unwind(|| checked(black_box(n))).is_ok();
        println!("{} {passed}", leaf(black_box(n)));
    }
}
