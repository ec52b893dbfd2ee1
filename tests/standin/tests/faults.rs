//! The stand-in catches the mistakes that it claims to catch.

use proofmill_standin::{Config, Driver, Handle, Status};

const THREADS: u32 = 64;
const BYTES: usize = 4 * THREADS as usize;

/// What the kernel may use: two constant words, a function, and one that returns early.
const MODULE: &str = ".version 9.0
.const .align 4 .b8 table[8] = {7, 1, 0, 0, 9};
.func (.param .b32 y) triple(.param .b32 x)
{ .reg .b32 %t; ld.param.u32 %t, [x]; mul.lo.s32 %t, %t, 3; st.param.b32 [y], %t; ret; }
.func (.param .b32 y) early(.param .b32 x)
{ ret; st.param.b32 [y], 1; ret; }";

/// A kernel in which `%t` is the thread's number and `%p` the address of that thread's word of a buffer.
fn load(driver: &Driver, body: &str) -> Result<Handle, Status> {
    let ptx = format!(
        "{MODULE}\n.visible .entry test(.param .u64 buffer)\n{{
        .reg .pred %q; .reg .b32 %t, %r<3>; .reg .b64 %p, %d;
        ld.param.u64 %p, [buffer]; mov.u32 %t, %tid.x; mul.wide.u32 %d, %t, 4; add.s64 %p, %p, %d;
        {body}
        ret; }}"
    );
    driver.load_kernel(driver.load_module(&ptx)?, "test")
}

fn launch(driver: &Driver, kernel: Handle, buffer: u64, stream: Handle) {
    let argument = buffer.to_le_bytes();
    driver.launch(kernel, (1, THREADS), stream, |_, _| &argument).unwrap();
}

/// The buffer after a block has run `body`, or the fault.
fn run(body: &str, reverse: bool) -> Result<Vec<u32>, String> {
    let driver = Driver::new(0, Config { reverse, ..Config::default() });
    let stream = driver.create_stream();
    let buffer = driver.allocate(BYTES, Some(stream)).unwrap();
    let mut words = vec![0u32; THREADS as usize];
    if let Ok(kernel) = load(&driver, body) {
        launch(&driver, kernel, buffer, stream);
        let _ = driver.copy_to_host(bytemuck::cast_slice_mut(&mut words), buffer, stream);
    }
    driver.fault().map_or(Ok(words), |fault| Err(fault.to_owned()))
}

#[track_caller]
fn assert_fault(body: &str, expected: &str) {
    for reverse in [false, true] {
        let fault = run(body, reverse).unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn bad_accesses_fault() {
    assert_eq!(run("st.global.u32 [%p], %t;", false), Ok((0..THREADS).collect()));
    assert_fault("st.global.u32 [%p+4], %t;", "out of bounds");
    assert_fault("st.global.u32 [%d], %t;", "not allocated");
    assert_fault("st.global.v2.u32 [%p], {%t, %t};", "misaligned");
    assert_fault("ld.global.u32 %r0, [%p];", "unwritten");
    assert_fault("setp.ne.u32 %q, %t, 40; @%q st.global.u32 [%p], %t;", "unwritten");
    assert_fault("ld.param.u32 %r0, [buffer+8];", "out of bounds");
}

#[test]
fn whatever_is_not_known_is_refused() {
    for body in ["add.f32 %r0, %t, %t;", "add.sat.s32 %r0, %t, %t;", "add.s32 %r0, %t;", "mov.u32 %r0, %clock;"] {
        assert_fault(body, "unknown instruction");
    }
    assert_fault(".local .b32 spill;", "unknown");
    assert_fault("shl.b32 %r0, %t, 32-2;", "unknown syntax");
}

#[test]
fn lanes_part_and_meet_again() {
    // Each lane loops as often as its number, in a scope with a register of its own, then reads the lane above.
    let body = "mov.u32 %r0, 0; mov.u32 %r1, %t;
        again: setp.eq.u32 %q, %r1, 0; @%q bra done;
        { .reg .b32 %t; mov.u32 %t, 3; add.u32 %r0, %r0, %t; } sub.u32 %r1, %r1, 1; bra again;
        done: add.u32 %r1, %t, 1; shfl.sync.idx.b32 %r2, %r0, %r1, 0x181f, -1; st.global.u32 [%p], %r2;";
    let expected: Vec<u32> = (0..THREADS).map(|t| 3 * (t / 8 * 8 + (t + 1) % 8)).collect();
    assert_eq!(run(body, false), Ok(expected.clone()));
    assert_eq!(run(body, true), Ok(expected));
}

#[test]
fn a_call_has_registers_of_its_own() {
    let body = |function| {
        format!(
            "{{ .param .b32 x; .param .b32 y; st.param.b32 [x], %t; call.uni (y), {function}, (x); ld.param.b32 %r0, [y]; }}
            ld.const.u32 %r1, [table+4]; mad.lo.s32 %r0, %t, %r1, %r0; st.global.u32 [%p], %r0;"
        )
    };
    assert_eq!(run(&body("triple"), false), Ok((0..THREADS).map(|t| 3 * t + 9 * t).collect()));
    assert_fault(&body("early"), "straight");
    assert_fault(&body("absent"), "unknown");
    assert_fault("ld.const.u32 %r1, [table+8];", "out of bounds");
}

#[test]
fn a_borrow_is_not_a_carry() {
    let body = "sub.cc.u32 %r0, %t, 5; subc.u32 %r0, 1, 0; st.global.u32 [%p], %r0;";
    assert_eq!(run(body, false), Ok((0..THREADS).map(|t| u32::from(t >= 5)).collect()));
    assert_fault("sub.cc.u32 %r0, %t, 5; addc.u32 %r0, 0, 0;", "carry chain");
    assert_fault("add.cc.u32 %r0, %t, 5; addc.u32 %r0, 0, 0; addc.u32 %r1, 0, 0;", "carry chain");
}

#[test]
fn lanes_find_their_peers_and_take_turns_at_an_atomic() {
    let body = "rem.u32 %r0, %t, 2; match.any.sync.b32 %r1, %r0, -1; st.global.u32 [%p], %r1;";
    assert_eq!(run(body, false), Ok((0..THREADS).map(|t| 0x5555_5555 << (t % 2)).collect()));
    let body = "shfl.sync.up.b32 %r0, %t, 3, 0, -1; st.global.u32 [%p], %r0;";
    assert_eq!(run(body, false), Ok((0..THREADS).map(|t| if t % 32 < 3 { t } else { t - 3 }).collect()));

    // Every thread adds to the first word, then the others keep what they saw there.
    let add = "sub.s64 %d, %p, %d; atom.global.add.u32 %r0, [%d], 1;";
    let body = format!("st.global.u32 [%p], 0; bar.sync 0; {add} setp.ne.u32 %q, %t, 0; @%q st.global.u32 [%p], %r0;");
    assert_eq!(run(&body, false), Ok([THREADS].into_iter().chain(1..THREADS).collect()));
    assert_eq!(run(&body, true), Ok([THREADS].into_iter().chain((0..THREADS - 1).rev()).collect()));
    assert_fault(add, "unwritten");
}

#[test]
fn lanes_that_cannot_meet_fault() {
    let odd = "and.b32 %r0, %t, 1; setp.eq.u32 %q, %r0, 1;";
    assert_fault(&format!("{odd} @%q bra out; vote.sync.ballot.b32 %r1, %q, -1; out: bar.sync 0;"), "deadlock");
    assert_fault(&format!("{odd} @%q ret; shfl.sync.idx.b32 %r1, %t, 1, 31, -1;"), "takes no part");
    assert_fault("vote.sync.ballot.b32 %r1, %q, 1;", "member masks");
}

#[test]
fn reversing_exposes_a_missing_barrier() {
    // Both warps read what the first wrote.
    let body = |barrier| {
        format!(
            ".shared .align 4 .b8 words[256]; shl.b32 %r0, %t, 2; st.shared.u32 [%r0+words], %t; {barrier}
            ld.shared.u32 %r1, [words+28]; st.global.u32 [%p], %r1;"
        )
    };
    assert_eq!(run(&body("bar.sync 0;"), true), Ok(vec![7; THREADS as usize]));
    assert_eq!(run(&body(""), false), Ok(vec![7; THREADS as usize]));
    assert!(run(&body(""), true).unwrap_err().contains("unwritten"));
}

#[test]
fn a_stale_pointer_faults() {
    let driver = Driver::new(0, Config::default());
    let stream = driver.create_stream();
    let buffer = driver.allocate(BYTES, Some(stream)).unwrap();
    driver.free(buffer, Some(stream)).unwrap();
    driver.allocate(BYTES, Some(stream)).unwrap();
    launch(&driver, load(&driver, "st.global.u32 [%p], %t;").unwrap(), buffer, stream);
    assert!(driver.fault().unwrap().contains("not allocated"));
}

#[test]
fn streams_must_wait_for_each_other() {
    for (waits_to_read, waits_to_free) in [(true, true), (false, true), (true, false)] {
        let driver = Driver::new(0, Config::default());
        let (writer, reader, event) = (driver.create_stream(), driver.create_stream(), driver.create_event());
        let wait = |waiting, awaited| {
            driver.record_event(event, awaited).and_then(|()| driver.wait_for_event(waiting, event)).unwrap();
        };
        let buffer = driver.allocate(BYTES, Some(writer)).unwrap();
        driver.copy_to_device(buffer, &[1; BYTES], writer).unwrap();
        if waits_to_read {
            wait(reader, writer);
        }
        launch(&driver, load(&driver, "ld.global.u32 %r0, [%p];").unwrap(), buffer, reader);
        if waits_to_free {
            wait(writer, reader);
        }
        let _ = driver.free(buffer, Some(writer));
        assert_eq!(driver.fault().is_some_and(|fault| fault.contains("race")), !(waits_to_read && waits_to_free));
    }
}
