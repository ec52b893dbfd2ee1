//! Chains, as an algorithm lays them out.

use crate::Row;

/// The steps of many chains, one chain after another.
#[derive(Debug, Clone)]
pub struct Layout {
    pub(crate) steps: Vec<Row>,
    pub(crate) offsets: Vec<u32>,
}

impl Default for Layout {
    fn default() -> Self {
        Self { steps: Vec::new(), offsets: vec![0] }
    }
}

impl Layout {
    /// Adds a chain, and returns its index.
    pub fn push(&mut self, chain: impl IntoIterator<Item = Row>) -> usize {
        self.steps.extend(chain);
        self.offsets.push(u32::try_from(self.steps.len()).expect("a call has fewer than 2^32 steps"));
        self.count() - 1
    }

    /// The number of chains.
    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn chain(&self, index: usize) -> &[Row] {
        &self.steps[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    pub fn chains(&self) -> impl Iterator<Item = &[Row]> {
        (0..self.count()).map(|index| self.chain(index))
    }
}

impl<Chain: IntoIterator<Item = Row>> FromIterator<Chain> for Layout {
    fn from_iter<I: IntoIterator<Item = Chain>>(chains: I) -> Self {
        let mut layout = Self::default();
        for chain in chains {
            layout.push(chain);
        }
        layout
    }
}
