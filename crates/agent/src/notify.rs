//! Handing a value to other tasks without waking them for nothing.

use tokio::sync::watch;

pub fn set_if_changed<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|current| std::mem::replace(current, value) != *current);
}
