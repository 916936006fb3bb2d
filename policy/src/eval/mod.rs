//! Decides what a policy wants changed. The caller does the changing.
