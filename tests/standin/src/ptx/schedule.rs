//! Runs a grid: blocks one after another, a block's warps in turns between barriers, a warp's lanes in step.

use super::Kernel;
use super::instructions::Spaces;
use super::translate::Effect;
use super::warp::{FIRST_SPECIAL, LANES, Mask, Slot, Warp, each_lane, lanes};
use crate::Fault;
use crate::memory::{Bytes, View};

pub struct Launch<'a> {
    pub blocks: u32,
    pub block_threads: u32,
    pub parameters: &'a [u8],
    /// Whether blocks, warps, the sides of a branch and the lanes of a store go last to first.
    pub reverse: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    /// Executed instructions, summed over the threads.
    pub instructions: u64,
    /// The multiplications among them.
    pub multiplies: u64,
    /// The most instructions that any one warp issued. Lanes that have parted issue theirs one after another.
    pub longest_warp: u64,
}

/// Lanes of one warp that are at the same step.
#[derive(Clone, Copy)]
struct Path {
    step: usize,
    lanes: Mask,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    /// At a `.sync` instruction that other lanes have yet to reach.
    Waiting,
    /// Just past a barrier that has yet to open.
    AtBarrier,
}

impl Kernel {
    pub fn run(&self, launch: &Launch, global: View) -> Result<Counts, Fault> {
        let (parameters, constants) = (Bytes::holding(launch.parameters), Bytes::holding(&self.constants));
        let mut spaces = Spaces { global, parameters, constants, shared: Bytes::unwritten(0), reverse: launch.reverse };
        let mut counts = Counts::default();
        for block in in_order(launch.blocks, launch.reverse) {
            spaces.shared = Bytes::unwritten(self.shared_bytes);
            let warps = in_order(launch.block_threads.div_ceil(LANES as u32), launch.reverse);
            let mut warps: Vec<_> = warps.map(|number| (number, self.start(launch, block, number))).collect();
            while !warps.is_empty() {
                for (number, (warp, paths)) in &mut warps {
                    let outcome = self.run_to_barrier(warp, paths, &mut spaces, &mut counts);
                    outcome.map_err(|fault| format!("{fault} (block {block}, warp {number})"))?;
                    paths.iter_mut().for_each(|path| path.state = State::Ready);
                }
                warps.retain(|(_, (_, paths))| !paths.is_empty());
            }
        }
        Ok(counts)
    }

    fn start(&self, launch: &Launch, block: u32, number: u32) -> (Warp, Vec<Path>) {
        let mut warp = self.registers.clone();
        let first = number * LANES as u32;
        let special = [
            each_lane(|lane| first + lane as u32),
            [launch.block_threads; LANES],
            [block; LANES],
            [launch.blocks; LANES],
            each_lane(|lane| lane as u32),
        ];
        special.into_iter().zip(FIRST_SPECIAL..).for_each(|(values, slot)| warp.write(slot, values));
        let lanes = Mask::MAX >> (first + LANES as u32).saturating_sub(launch.block_threads);
        (warp, vec![Path { step: 0, lanes, state: State::Ready }])
    }

    /// Runs a warp until each of its lanes has ended or is at a barrier.
    fn run_to_barrier(
        &self,
        warp: &mut Warp,
        paths: &mut Vec<Path>,
        spaces: &mut Spaces,
        counts: &mut Counts,
    ) -> Result<(), Fault> {
        loop {
            paths.retain(|path| path.lanes != 0);
            paths.sort_by_key(|path| path.step);
            paths.dedup_by(|path, kept| {
                let joins = path.step == kept.step && ![path.state, kept.state].contains(&State::AtBarrier);
                if joins {
                    (kept.lanes, kept.state) = (kept.lanes | path.lanes, State::Ready);
                }
                joins
            });
            let mut ready = (0..paths.len()).filter(|&index| paths[index].state == State::Ready);
            let Some(index) = (if spaces.reverse { ready.next_back() } else { ready.next() }) else {
                let Some(stuck) = paths.iter().find(|path| path.state == State::Waiting) else { return Ok(()) };
                return Err(format!("a deadlock: lanes wait in vain at `{}`", self.steps[stuck.step].text));
            };
            let path = paths.remove(index);
            self.follow(path, warp, paths, spaces, counts)?;
        }
    }

    /// Runs one path until it branches, waits, ends or meets one of the `others`, and adds what is left of it to those.
    fn follow(
        &self,
        path: Path,
        warp: &mut Warp,
        others: &mut Vec<Path>,
        spaces: &mut Spaces,
        counts: &mut Counts,
    ) -> Result<(), Fault> {
        let absent = others.iter().fold(0, |lanes, other| lanes | other.lanes);
        let meeting = others.iter().map(|other| other.step).find(|&step| step > path.step);
        let width = u64::from(path.lanes.count_ones());
        for index in path.step.. {
            if Some(index) == meeting {
                others.push(Path { step: index, ..path });
                break;
            }
            let step = self.steps.get(index).ok_or("the kernel ran past its end")?;
            let at = |fault| format!("{fault}, in `{}`", step.text);
            warp.active = path.lanes;
            if let Some((predicate, wanted)) = step.guard {
                warp.active = warp.holds(predicate) ^ if wanted { 0 } else { path.lanes };
            }
            if warp.active == 0 {
                // An instruction is issued even if its guard holds in no lane.
                warp.issued += 1;
                continue;
            }
            let skipping = Path { step: index + 1, lanes: path.lanes & !warp.active, state: State::Ready };
            if let Some(slot) = step.members
                && members(warp, slot).map_err(at)? & (absent | skipping.lanes) != 0
            {
                others.extend([skipping, Path { step: index, lanes: warp.active, state: State::Waiting }]);
                break;
            }
            warp.issued += 1;
            counts.longest_warp = counts.longest_warp.max(warp.issued);
            counts.instructions += width;
            counts.multiplies += if step.multiplies { width } else { 0 };

            let (step, state) = match &step.effect {
                Effect::Act(action) => {
                    action(warp, spaces).map_err(at)?;
                    continue;
                }
                Effect::Branch(target) => (*target, State::Ready),
                Effect::Barrier => (index + 1, State::AtBarrier),
                Effect::Exit => {
                    // Nobody waits for a lane that has ended.
                    let waiting = others.iter_mut().filter(|other| other.state == State::Waiting);
                    waiting.for_each(|other| other.state = State::Ready);
                    others.push(skipping);
                    break;
                }
            };
            others.extend([skipping, Path { step, lanes: warp.active, state }]);
            break;
        }
        Ok(())
    }
}

/// The member mask of a `.sync` instruction.
fn members(warp: &Warp, slot: Slot) -> Result<Mask, Fault> {
    let masks = warp.read::<Mask>(slot);
    let mask = masks[warp.active.trailing_zeros() as usize];
    let uniform = masks.iter().fold(0, |differences, other| differences | other ^ mask) == 0;
    let agreed = uniform || lanes(warp.active).all(|lane| masks[lane] == mask);
    if !agreed || warp.active & !mask != 0 {
        return Err("the lanes' member masks differ, or leave one of them out".to_owned());
    }
    Ok(mask)
}

fn in_order(count: u32, reverse: bool) -> impl Iterator<Item = u32> {
    (0..count).map(move |index| if reverse { count - 1 - index } else { index })
}
