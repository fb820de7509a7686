//! Keeping an idle scheduler small. Left alone, glibc holds on to all that a burst of runs has used.

/// Has all threads share one heap. They mostly wait, so they hardly contend for it.
pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no preconditions.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

/// Gives freed memory back to the kernel.
pub fn release() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no preconditions.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
