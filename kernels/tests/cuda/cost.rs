//! What can be known of the kernels' speed without a GPU.

use std::fs;
use std::path::Path;

use proofmill_kernels::cuda::{multiplies_per_product, multiplies_per_square};
use proofmill_kernels::{Chains, Row};

use crate::arithmetic::SIZE_CLASSES;
use crate::common::{random_group, seeded};
use crate::scenario::{built_with_cuda, gpu, launches};

/// The files with this extension that the build script wrote, one for each module.
fn built(extension: &str) -> impl Iterator<Item = String> {
    ["modp", "sort", "scan", "expansion", "p256", "p384", "edwards25519", "bls12_381"].into_iter().map(move |module| {
        let bytes = fs::read(Path::new(env!("OUT_DIR")).join(module).with_extension(extension)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

#[test]
fn no_kernel_spills_registers() {
    if !built_with_cuda() {
        return;
    }
    for (ptx, report) in built("ptx").zip(built("txt")) {
        // The functions that a kernel calls have lines of their own.
        let clean = report.matches(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads").count();
        assert!(clean == report.matches("spill loads").count() && clean >= ptx.matches(".entry").count(), "{report}");
    }
}

#[test]
fn the_embedded_code_names_no_folder_of_the_builder() {
    if !built_with_cuda() {
        return;
    }
    for code in built("ptx").chain(built("cubin")) {
        for folder in [env!("CARGO_MANIFEST_DIR"), env!("OUT_DIR"), "site-packages", "registry/src"] {
            assert!(!code.contains(folder), "{folder}");
        }
    }
}

scenario!(executed_multiplies_are_close_to_what_the_algorithm_needs, [""], || {
    const CHAINS: usize = 32;
    const STEPS: usize = 9;
    for bits in SIZE_CLASSES {
        let group = random_group(bits, &mut seeded(bits));
        let arithmetic = gpu().arithmetic(&group).unwrap();
        let column = arithmetic.load(&group.generator()).unwrap().0;
        let offsets: Vec<u32> = (0..=CHAINS).map(|chain| (chain * STEPS) as u32).collect();
        // The first step of a chain must cost nothing, nor may a product with the identity.
        let cases = [
            ("product", Row::new(0, 0), 0, multiplies_per_product(bits)),
            ("square", Row::IDENTITY, 1, multiplies_per_square(bits)),
        ];
        for (operation, later_step, squarings, needed) in cases {
            let step = |index| if index % STEPS == 0 { Row::new(0, 0) } else { later_step };
            let (sources, steps): (_, Vec<Row>) = ([&column], (0..CHAINS * STEPS).map(step).collect());
            let chains = Chains::new(&sources, &steps, &offsets, squarings);
            arithmetic.chains(&chains).unwrap();
            let executed = launches().pop().unwrap()["multiplies"].as_u64().unwrap() / chains.cost();
            let ratio = executed as f64 / needed as f64;
            println!("{bits}-bit {operation}: {executed} multiplies for {needed}, {ratio:.3}");
            assert!((1.0..=1.2).contains(&ratio));
        }
    }
});

scenario!(the_ceiling_is_measured_on_multiplies_that_ran, [""], || {
    let start = std::time::Instant::now();
    let ceiling = gpu().multiply_ceiling().unwrap();
    let last = launches().pop().unwrap()["multiplies"].as_f64().unwrap();
    // The timed launch took at least 25 ms, and less than the whole measurement.
    assert!((0.025..start.elapsed().as_secs_f64()).contains(&(last / ceiling)), "{last} at {ceiling} a second");
});
