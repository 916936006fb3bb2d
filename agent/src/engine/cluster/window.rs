//! How many bulk writes a server gets at once: more while it is only far, fewer once it is busy.

use std::time::Duration;

const LEAST: f32 = 4.0;
/// More gains nothing from a nearby server, and makes urgent work wait behind it.
const NEARBY: f32 = 8.0;
const MOST: f32 = 32.0;
/// No reply within this is a sign of load, however fast the fastest was.
const PROMPT: Duration = Duration::from_millis(20);

pub struct Window {
    size: f32,
    fastest: Duration,
}

impl Default for Window {
    fn default() -> Self {
        Self {
            size: LEAST,
            fastest: Duration::MAX,
        }
    }
}

impl Window {
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// A window's worth of replies moves it by one.
    pub fn observe(&mut self, took: Duration) {
        self.fastest = self.fastest.min(took);
        let is_queueing = took > PROMPT.max(self.fastest * 2);
        let step = if is_queueing { -1.0 } else { 1.0 } / self.size;
        // A distant server needs one more in flight for each millisecond, for the same rate.
        let useful = (self.fastest.as_secs_f32() * 1e3).clamp(NEARBY, MOST);
        self.size = (self.size + step).clamp(LEAST, useful);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_after(window: &mut Window, millis: u64) -> usize {
        (0..1000).for_each(|_| window.observe(Duration::from_millis(millis)));
        window.size()
    }

    #[test]
    fn distance_widens_it_and_load_narrows_it() {
        let (mut near, mut far) = (Window::default(), Window::default());
        assert_eq!(size_after(&mut near, 2), 8);
        assert_eq!(size_after(&mut near, 60), 4);
        assert_eq!(size_after(&mut far, 60), 32);
        assert_eq!(size_after(&mut far, 200), 4);
    }
}
