//! Why a kernel gave no answer.

/// Why a kernel gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The kernels cannot work in this group.
    #[error("unsupported group: {0}")]
    Group(String),
    /// The device has too little free memory for this call. A smaller one may succeed.
    #[error("the device is out of memory")]
    OutOfMemory,
    /// The device or its driver failed.
    #[error("{0}")]
    Device(String),
    /// The device's answer to a question with a known answer was wrong.
    #[error("the device gave a wrong answer: {0}")]
    WrongAnswer(String),
    /// The operating system gave no random numbers.
    #[error("no randomness: {0}")]
    Randomness(String),
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;
