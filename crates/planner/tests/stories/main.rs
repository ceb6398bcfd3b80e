//! The real planner and state machine, against scripted clusters on a virtual clock.

mod failing_over;
mod holding_still;
mod operating;
mod random_faults;
mod world;
