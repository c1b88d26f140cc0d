//! The decoder at every split, and the escape in both directions.
