// A global allocator that never asks libc.
use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

#[repr(align(64))]
struct Arena([u8; 1 << 20]);
static mut ARENA: Arena = Arena([0; 1 << 20]);
static USED: AtomicUsize = AtomicUsize::new(0);
static LIVE: AtomicUsize = AtomicUsize::new(0);

struct Bump;

unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.fetch_add(1, Ordering::Relaxed);
        let offset = USED.fetch_add((layout.size() + 63) / 64 * 64, Ordering::Relaxed);
        std::ptr::addr_of_mut!(ARENA.0).cast::<u8>().add(offset)
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {
        LIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

#[global_allocator]
static ALLOCATOR: Bump = Bump;

#[inline(never)]
fn site() {
    drop(black_box(vec![0u8; 1000]));
    let mut grown = black_box(Vec::<u8>::with_capacity(20));
    grown.reserve_exact(300);
    std::mem::forget(black_box(grown));
}

fn main() {
    site();
}
