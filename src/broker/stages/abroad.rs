//! Stages and endpoints whose holders are on other nodes. A message stays on the node where it was
//! published; only questions and answers cross.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::station::Connection;
use crate::{access::Identity, broker::NodeId, metrics::Loss, path, store::OwnerId};

/// A held name, as other nodes know it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    pub holder: Identity,
    /// In order.
    pub filters: Vec<CompactString>,
    /// The holder's session and connection on its own node, while it is connected.
    pub connection: Option<(u64, u32)>,
}

/// What became of a question.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reply<'a> {
    pub stage: &'a str,
    pub number: u64,
    /// The payload with which the message goes on.
    #[serde(borrow)]
    pub outcome: Result<&'a serde_bytes::Bytes, Loss>,
}

impl Binding {
    pub(super) fn connection_on(&self, node: NodeId) -> Option<Connection> {
        self.connection.map(|(owner, epoch)| (OwnerId(owner), epoch, Some(node)))
    }

    pub(super) fn matches(&self, path_at_stage: &str) -> bool {
        self.filters.iter().any(|filter| path::matches(filter, path_at_stage))
    }
}

#[cfg(feature = "mesh")]
impl crate::broker::Broker {
    /// Puts another node's question to the stage's holder here.
    pub fn take_question(&self, stage: &str, question: crate::message::Message<'_>) -> Result<(), Loss> {
        let routes = self.routes.read();
        let access = self.services.access.load();
        let holder =
            routes.bindings.holder(stage).filter(|holder| access.may_read(&holder.identity, question.path));
        let holder = holder.ok_or(Loss::StageAbsent)?;
        let terms = super::tour::terms_for(&routes, holder, question.path).ok_or(Loss::StageAbsent)?;
        super::tour::put(holder, question, terms, &mut Default::default())
    }

    pub fn take_reply(&'static self, from: NodeId, reply: &Reply<'_>) {
        self.tour(|tour| tour.take_reply(from, reply));
    }

    /// Replaces what is known of other nodes' bindings, and ends those here that they prevail over.
    pub fn set_bindings_abroad(&'static self, abroad: Vec<(CompactString, (NodeId, Binding))>) {
        self.routes.write().bindings.abroad = abroad.into_iter().collect();
        self.review_bindings();
        self.attend_to_stages();
    }
}
