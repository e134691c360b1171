//! Living under a cap on address space, as `ulimit -v` sets. By default Wasmtime reserves 4 GiB for each memory and glibc
//! 64 MiB for each thread, which costs nothing until such a cap counts it.

use rustix::process::{Resource, getrlimit};

use crate::limits::MIB;

fn is_capped() -> bool {
    getrlimit(Resource::As).current.is_some()
}

/// Call this before the process starts a thread.
pub fn fit_allocator() {
    #[cfg(target_env = "gnu")]
    if is_capped() {
        // SAFETY: it only sets a parameter, under the allocator's own lock.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// Without the reservation, compiled code checks each access against the memory's size, and a memory moves as it grows.
pub(crate) fn fit_memories(config: &mut wasmtime::Config) {
    if is_capped() {
        config.memory_reservation(0).memory_reservation_for_growth(4 * MIB as u64).memory_guard_size(64 << 10);
    }
}
