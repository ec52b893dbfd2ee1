//! Machines of every kind, and what goes wrong on them.

use std::thread;

use num_bigint::BigUint;
use proofmill_kernels::cuda::{self, Obstacle};
use proofmill_kernels::{Arithmetic, Chains, Column, Error, Group, Result, Row};

use crate::common::{check_products, random_group, seeded};
use crate::scenario::{gpu, launches, run, skip};

fn group() -> Group {
    random_group(1024, &mut seeded(1))
}

/// The product of the columns' first rows.
fn multiply(arithmetic: &dyn Arithmetic, a: &Column, b: &Column) -> Result<Column> {
    arithmetic.chains(&Chains::new(&[a, b], &[Row::new(0, 0), Row::new(1, 0)], &[0, 2], 0))
}

fn square_of_generator(arithmetic: &dyn Arithmetic, group: &Group) -> Result<Vec<u8>> {
    let column = arithmetic.load(&group.generator())?.0;
    arithmetic.store(&multiply(arithmetic, &column, &column)?)
}

fn only_obstacle() -> Obstacle {
    let survey = cuda::survey();
    assert_eq!((survey.usable.len(), survey.unusable.len()), (0, 1));
    survey.unusable[0].clone()
}

scenario!(two_devices_work_from_one_thread, ["DEVICES=2 CAPABILITY=9.0,8.6 MEMORY=1000000000"], || {
    let (gpus, group) = (cuda::survey().usable, group());
    let listed: Vec<_> = gpus.iter().map(|gpu| (gpu.ordinal(), gpu.name(), gpu.capability())).collect();
    assert_eq!(listed, [(0, "Stand-in GPU 0", (9, 0)), (1, "Stand-in GPU 1", (8, 6))]);
    assert_eq!(gpus[1].memory_bytes(), 1_000_000_000);

    let both: Vec<_> = gpus.iter().map(|gpu| gpu.arithmetic(&group).unwrap()).collect();
    let columns: Vec<_> = both.iter().map(|arithmetic| arithmetic.load(&group.generator()).unwrap().0).collect();
    for (arithmetic, column) in both.iter().zip(columns) {
        check_products(&**arithmetic, &group, &mut seeded(2));
        assert_eq!(arithmetic.store(&column).unwrap(), group.generator());
    }
    let on_second = launches().iter().filter(|launch| launch["device"] == 1).count();
    assert_eq!(2 * on_second, launches().len());
});

// Nothing here waits for the device before it hands a column on, so only the back end's own ordering can satisfy the
// stand-in, which refuses any use of memory that a GPU could reorder.
scenario!(columns_pass_between_threads, ["", "MEMORY_POOLS=0"], || {
    const THREADS: usize = 20;
    let group = group();
    let arithmetic = &*gpu().arithmetic(&group).unwrap();
    let table = arithmetic.load(&group.generator()).unwrap().0;
    let squares: Vec<Column> = thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(|| multiply(arithmetic, &table, &table))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap().unwrap()).collect()
    });
    drop(table);
    let product = squares.into_iter().reduce(|a, b| {
        thread::scope(|scope| scope.spawn(move || multiply(arithmetic, &a, &b)).join().unwrap().unwrap())
    });
    let expected = group.power(&group.generator(), &BigUint::from(2 * THREADS));
    assert_eq!(arithmetic.store(&product.unwrap()).unwrap(), expected);
});

scenario!(a_device_recovers_from_running_out_of_memory, ["MEMORY=100000", "MEMORY=100000 MEMORY_POOLS=0"], || {
    let group = group();
    let arithmetic = gpu().arithmetic(&group).unwrap();
    assert!((1..100_000 / group.element_bytes()).contains(&arithmetic.tile_rows()));
    let elements = |count| group.generator().repeat(count);
    // Enough rounds to fill the memory, if a failed call kept any.
    for _ in 0..20 {
        // No room for the encodings, then none for the column, then none for the chains' values or for storing.
        assert_eq!(arithmetic.load(&elements(800)).err(), Some(Error::OutOfMemory));
        assert_eq!(arithmetic.load(&elements(500)).err(), Some(Error::OutOfMemory));
        assert_eq!(arithmetic.chains(&Chains::new(&[], &[], &[0; 801], 0)).err(), Some(Error::OutOfMemory));
        let identities = arithmetic.chains(&Chains::new(&[], &[], &[0; 501], 0)).unwrap();
        assert_eq!(arithmetic.store(&identities), Err(Error::OutOfMemory));
    }
    assert_eq!(arithmetic.store(&arithmetic.load(&elements(380)).unwrap().0).unwrap(), elements(380));
});

scenario!(the_known_answer_test_catches_a_sabotaged_kernel, ["SABOTAGE=identity", "SABOTAGE=nothing"], || {
    assert!(matches!(gpu().arithmetic(&group()), Err(Error::WrongAnswer(_))));
});

// Tests of the engine rely on this: sparing one launch lets a GPU pass the known-answer test and lie afterwards.
scenario!(sabotage_can_begin_after_the_known_answer_test, ["SABOTAGE=identity SABOTAGE_AFTER=1"], || {
    let group = group();
    assert_eq!(square_of_generator(&*gpu().arithmetic(&group).unwrap(), &group), Ok(group.identity()));
});

// The known-answer test takes three launches; these are the next load, chains and store.
scenario!(a_device_error_is_reported, ["FAIL_LAUNCH=4", "FAIL_LAUNCH=5", "FAIL_LAUNCH=6"], || {
    let group = group();
    let arithmetic = gpu().arithmetic(&group).unwrap();
    for _ in 0..2 {
        let outcome = square_of_generator(&*arithmetic, &group);
        assert!(matches!(&outcome, Err(Error::Device(text)) if text.contains("launch failure")), "{outcome:?}");
    }
});

scenario!(an_old_driver_is_named, ["DRIVER_VERSION=12040"], || {
    let Obstacle { device, reason, remedy } = only_obstacle();
    assert_eq!(device.unwrap(), "GPU 0 (Stand-in GPU 0)");
    assert!(reason.contains("CUDA 12.4") && remedy.contains("580"), "{reason}; {remedy}");
});

scenario!(an_old_card_is_named_and_the_others_are_used, ["CAPABILITY=7.5,8.0"], || {
    let cuda::Survey { usable, unusable } = cuda::survey();
    assert_eq!((usable.len(), unusable.len(), usable[0].ordinal()), (1, 1, 1));
    assert_eq!(unusable[0].device.as_deref(), Some("GPU 0 (Stand-in GPU 0)"));
    assert!(unusable[0].reason.contains("compute capability is 7.5"));
    check_products(&*usable[0].arithmetic(&group()).unwrap(), &group(), &mut seeded(2));
});

scenario!(a_driver_without_a_gpu_is_named, ["DEVICES=0"], || {
    assert_eq!(only_obstacle().reason, "the driver sees no GPU");
});

scenario!(a_library_without_the_functions_is_named, ["LIBRARY=empty"], || {
    assert_eq!(only_obstacle().reason, "the driver library lacks cuDriverGetVersion");
});

#[test]
fn a_missing_driver_is_named() {
    // SAFETY: loading a driver runs its initialisers, which have no preconditions.
    #[allow(unsafe_code)]
    if unsafe { cudarc::driver::sys::is_culib_present() } {
        return skip("this machine has a CUDA driver");
    }
    run("cuda::devices::a_missing_driver_is_named", &["LIBRARY=none"], || {
        let Obstacle { device, reason, .. } = only_obstacle();
        assert_eq!((device, &reason[..]), (None, "no NVIDIA driver was found"));
    });
}
