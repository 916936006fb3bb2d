//! Plans, the deletion guard and waivers.
