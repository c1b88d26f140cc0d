//! The free list, against a map of every grain.

use xinu_rules::FreeList;

const GRAIN: usize = 16;
const GRAINS: usize = 40;
const BASE: usize = 4 * GRAIN;

#[test]
fn it_agrees_with_a_plain_model() {
    let mut random = fastrand::Rng::with_seed(16);
    let mut list = FreeList::new(BASE..BASE + GRAINS * GRAIN, GRAIN);
    let mut is_taken = [false; GRAINS];
    for _ in 0..50_000 {
        let size = random.usize(1..6 * GRAIN);
        let grains = size.div_ceil(GRAIN);
        if random.u8(..4) == 0 {
            let first_fit = is_taken.windows(grains).position(|window| !window.contains(&true));
            assert_eq!(list.take(size).ok().map(|block| (block.start - BASE) / GRAIN), first_fit);
            first_fit.inspect(|&at| is_taken[at..at + grains].fill(true));
        } else {
            let at = random.usize(..GRAINS + 2);
            let block = is_taken.get_mut(at..at + grains).filter(|block| !block.contains(&false));
            assert_eq!(list.give_back(BASE + at * GRAIN, size).is_ok(), block.is_some());
            block.into_iter().for_each(|block| block.fill(false));
        }
    }
}

#[test]
fn nonsense_is_refused() {
    let mut list = FreeList::new(BASE..2 * BASE, GRAIN);
    assert!(list.take(0).is_err() && list.take(usize::MAX).is_err());
    assert_eq!(list.take(BASE), Ok(BASE..2 * BASE));
    for (start, size) in [(BASE + 1, 1), (0, 1), (BASE, 0), (usize::MAX, 1)] {
        assert!(list.give_back(start, size).is_err());
    }
}
