//! Outrigger on real kind clusters.
