//! Identity, connections and hosted targets.
