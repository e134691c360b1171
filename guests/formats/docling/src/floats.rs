//! WebAssembly has no instruction for `f32::max` and its kin, so each becomes a call to the C library. Laying out a
//! page makes millions. These take the library's place, and compile to one instruction and a predictable branch.

macro_rules! choose {
    ($name:ident, $float:ty, $is_beaten_by:tt) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(a: $float, b: $float) -> $float {
            let chosen = if a $is_beaten_by b { b } else { a };
            if chosen.is_nan() { b } else { chosen }
        }
    };
}

choose!(fmaxf, f32, <);
choose!(fminf, f32, >);
choose!(fmax, f64, <);
choose!(fmin, f64, >);
