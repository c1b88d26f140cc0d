//! SUBSCRIBE and UNSUBSCRIBE.

use super::{Turn, excerpt};
use crate::{
    broker::{Declined, Named},
    path::{Filter, PathError},
    protocol::Ending,
    store::Ticket,
    wire::mqtt::{
        Code, Fault, SubscribeRequest,
        encode::{Reply, SubscribeReasonCode, UnsubAckReason},
    },
};

impl Turn<'_> {
    pub(super) fn subscribe(&mut self, id: u16, requests: &[SubscribeRequest<'_>]) -> Result<(), Ending> {
        self.batch.pause();
        let max_depth = self.client.broker().limits().max_topic_depth;
        let (mut codes, mut latest, mut first_refusal) = (Vec::new(), Ticket::default(), None);
        for &SubscribeRequest { filter: text, subscription, retain_handling } in requests {
            let subscribed = match Filter::parse(text, max_depth) {
                Ok(Filter { share: Some(_), .. }) if subscription.no_local => {
                    return Err(Fault::protocol("No Local is set on a shared subscription").into()); // [MQTT-3.8.3-4]
                }
                Ok(filter) => match self.client.subscribe(filter, subscription, retain_handling) {
                    Ok(ticket) => Ok(ticket),
                    Err(Declined::Evicted(eviction)) => return Err(eviction.into()),
                    Err(denied @ Declined::Denied) => {
                        Err((SubscribeReasonCode::Unspecified, denied.to_string()))
                    }
                    Err(Declined::Unbound(why)) => Err((SubscribeReasonCode::NotAuthorized, why.to_string())),
                    Err(declined) => Err((SubscribeReasonCode::QuotaExceeded, declined.to_string())),
                },
                Err(error @ PathError::TooDeep(_)) => {
                    Err((SubscribeReasonCode::TopicFilterInvalid, error.to_string()))
                }
                Err(error) => return Err(bad_filter(text, error).into()),
            };
            codes.push(match subscribed {
                Ok(ticket) => {
                    latest = latest.max(ticket);
                    [SubscribeReasonCode::QoS0, SubscribeReasonCode::QoS1, SubscribeReasonCode::QoS2]
                        [subscription.qos as usize]
                }
                Err((code, reason)) => {
                    first_refusal.get_or_insert((text, reason));
                    code
                }
            });
        }
        if let Some((filter, reason)) = first_refusal {
            let named = Named(&self.client.identity().client_id, Some(self.address));
            tracing::info!("{named} subscription to {:?} refused: {reason}", excerpt(filter));
        }
        self.reply(latest, Reply::SubAck { id, codes });
        self.send_ready();
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, id: u16, filters: &[&str]) -> Result<(), Ending> {
        self.batch.pause();
        let (mut reasons, mut latest) = (Vec::new(), Ticket::default());
        for filter in filters {
            Filter::parse(filter, usize::MAX).map_err(|error| bad_filter(filter, error))?;
            let ticket = self.client.unsubscribe(filter)?;
            latest = latest.max(ticket.unwrap_or_default());
            reasons.push(if ticket.is_some() {
                UnsubAckReason::Success
            } else {
                UnsubAckReason::NoSubscriptionExisted
            });
        }
        self.reply(latest, Reply::UnsubAck { id, reasons });
        Ok(())
    }
}

fn bad_filter(filter: &str, error: PathError) -> Fault {
    Fault::new(Code::TopicFilterInvalid, format!("filter {:?} is invalid: {error}", excerpt(filter)))
}
