//! A broadcast meets the stages of each group on its way to that group alone.

use super::*;
use crate::support::Reply;

const CHAINS: &str = "[endpoints]\nA = ['a1']\nB = ['b1']\nD = ['nobody']";

#[test]
fn each_group_gets_what_its_own_stages_made_of_it() {
    for qos in 0..=2 {
        let broker = Broker::with(CHAINS);
        let [mut a1, mut b1] = ["a1@A", "b1@B"].map(|name| holder(&broker, name));
        let [mut in_b, mut in_c, mut in_all] =
            ["B/t", "C/#", "+/t"].map(|filter| broker.subscriber(filter, filter, qos));
        let mut a = broker.subscriber("a", "$endpoint/A", 0);
        a.send(Message::new("*/t", "x").qos(qos).packet(1));

        assert_eq!(user_properties(&pass(&mut a1, "a")), [("from", "A"), ("to", "*")]);
        in_b.expect_nothing();
        let question = pass(&mut b1, "b");
        assert_eq!(question.topic, "$stage/b1@B/t");
        assert_eq!(user_properties(&question), [("from", "A"), ("to", "B")]);
        for (reader, topic, payload) in
            [(&mut in_b, "B/t", "xab"), (&mut in_c, "C/t", "xa"), (&mut in_all, "*/t", "xa")]
        {
            assert_eq!(reader.expect(topic, payload).qos, qos);
            reader.expect_nothing();
        }
        match qos {
            0 => a.ping(),
            1 => assert_eq!(a.answer(), Some(Reply::Puback { id: 1, code: 0 })),
            _ => assert_eq!(a.answer(), Some(Reply::Pubrec { id: 1, code: 0 })),
        }
    }
}

#[test]
fn a_missing_stage_keeps_it_from_that_group_and_at_qos_2_from_all() {
    let broker = Broker::with(CHAINS);
    let [mut in_c, mut in_d] = ["C/t", "D/t"].map(|filter| broker.subscriber(filter, filter, 0));
    let mut publisher = broker.connect("publisher");
    let codes =
        publisher.try_publish_all((0..=2).map(|qos| Message::numbered("*/t", qos.into(), 0).qos(qos)));
    assert_eq!(codes, [0, 0x83, 0x83]);
    in_c.expect_numbers(0..2);
    in_c.expect_nothing();
    in_d.expect_nothing();
    assert_eq!(broker.dropped("stage_absent"), 3);
}
