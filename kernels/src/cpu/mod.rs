//! The CPU back ends, which work on as many rows at once as the instruction set has lanes.
//!
//! `docs/cpu-kernels.md` derives the product modulo p and its bounds, and `docs/curves.md` those of the curves.

mod backend;
mod curve;
mod karatsuba;
mod lanes;
mod leaf;
mod limbs;
mod montgomery;
mod rows;
mod secret;
#[cfg(test)]
mod tests;
mod toeplitz;
mod unrolled;

use crate::{Arithmetic, Chains, Error, Group, Result, Row};
use lanes::Portable;
#[cfg(target_arch = "x86_64")]
use lanes::{Avx2, Avx512, Ifma, Pair};
pub(crate) use rows::prefetch;

/// An instruction set that the kernels can use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Isa {
    /// AVX-512 with 52-bit multiplication: eight rows at a time.
    Ifma,
    /// AVX2 with FMA: four rows at a time.
    Avx2,
    /// 64-bit integers: one row at a time, on any processor.
    Portable,
}

impl Isa {
    /// The instruction sets of this processor, best first.
    pub fn available() -> Vec<Isa> {
        [Isa::Ifma, Isa::Avx2, Isa::Portable].into_iter().filter(|isa| isa.is_available()).collect()
    }

    pub fn best() -> Isa {
        Self::available()[0]
    }

    pub fn name(self) -> &'static str {
        match self {
            Isa::Ifma => "avx512-ifma",
            Isa::Avx2 => "avx2",
            Isa::Portable => "portable",
        }
    }

    fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Avx2::detect().is_some(),
            #[cfg(target_arch = "x86_64")]
            Isa::Ifma => Avx512::detect().is_some(),
            _ => self == Isa::Portable,
        }
    }
}

/// Arithmetic in `group`. Its calls run on the rayon pool of their caller.
///
/// # Errors
/// [`Error::Device`] if this processor lacks `isa`, and [`Error::WrongAnswer`] if it fails a known-answer test.
pub fn arithmetic(group: &Group, isa: Isa) -> Result<Box<dyn Arithmetic>> {
    let arithmetic = match isa {
        #[cfg(target_arch = "x86_64")]
        Isa::Ifma => Avx512::detect().map(|instructions| on_lanes(Ifma(instructions), Ifma(instructions), group)),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => Avx2::detect().map(|lanes| on_lanes(lanes, Pair(lanes), group)),
        #[cfg(not(target_arch = "x86_64"))]
        Isa::Ifma | Isa::Avx2 => None,
        Isa::Portable => Some(on_lanes(Portable, Portable, group)),
    };
    let arithmetic = arithmetic.ok_or_else(|| Error::Device(format!("this processor does not have {}", isa.name())))?;
    check_known_answer(group, &*arithmetic)?;
    Ok(arithmetic)
}

/// The processor time that all threads of this process have had, for benchmarks.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn process_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}

/// Runs plain loops with AVX2 if the processor has it. As in `Lanes::enter`, only what is inlined gains.
pub(crate) fn vectorised(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = Avx2::detect() {
        return lanes::Lanes::enter(avx2, work);
    }
    work();
}

fn on_lanes(lanes: impl montgomery::Tuned, curve_lanes: impl curve::Formats, group: &Group) -> Box<dyn Arithmetic> {
    match group.as_curve().zip(group.parameters()) {
        Some((curve, parameters)) => curve::new(curve_lanes, curve, parameters),
        None => backend::new(lanes, group.modulus()),
    }
}

/// Compares x²·y with the host's answer, for two elements as wide as the modulus.
fn check_known_answer(group: &Group, arithmetic: &dyn Arithmetic) -> Result<()> {
    let [x, y] = [3u32, 7].map(|small| match group.as_curve() {
        Some(_) => group.power(&group.generator(), &small.into()),
        None => group.encode(&(group.modulus() / small)),
    });
    let (column, _) = arithmetic.load(&[x.as_slice(), &y].concat())?;
    let answer = arithmetic.chains(&Chains::new(&[&column], &[Row::new(0, 0), Row::new(0, 1)], &[0, 2], 1))?;
    if arithmetic.store(&answer)? == group.multiply(&group.multiply(&x, &x), &y) {
        Ok(())
    } else {
        Err(Error::WrongAnswer("a product on the CPU".to_owned()))
    }
}
