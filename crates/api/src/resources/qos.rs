//! QoS policies, their rules, and the types of rule that the cloud's drivers take.

use std::sync::LazyLock;

use baryon_config::ServerSettings;
use baryon_model::{
    Demand, Dscp, Limit, PacketLimit, Port, QosPolicy, QosRule, QosRuleType, RuleDirection, VnicType,
};
use baryon_rules::binding::bandwidth;
use baryon_rules::capability::{Driver, Support};
use http::StatusCode;
use serde_json::{Value, json};

use super::look_up;
use crate::describe::{Attribute, Datum, Operation, Owned, Parent, Resource, Shape, attribute};
use crate::http::{Call, Fault, Reply, Result, Routes, View};

const MAX_AMOUNT: i64 = i32::MAX as i64;

static POLICY: LazyLock<Resource<QosPolicy>> = LazyLock::new(|| Resource {
    attributes: Attribute::<QosPolicy>::standard([
        Attribute::name(),
        Attribute::shared().writable().off_by_default(),
        attribute("is_default", Shape::Bool, |_, it: &QosPolicy| it.is_default.into()).writable(),
        attribute("rules", Shape::Free.list(), |view, it| {
            Datum::list(view.qos_rules.by_policy(it.id).map(|rule| in_policy(view, rule)))
        }),
    ]),
    ignores_unknown_marker: true,
    ..Resource::new("policy", "policies", "/qos/policies")
});

/// Describes a type of rule twice: inside its policy, and under the alias that finds one by its id alone.
macro_rules! rules {
    ($rule_type:ident, $word:literal) => {{
        let common = |name, plural, path| Resource {
            attributes: rule_attributes(QosRuleType::$rule_type),
            parent: Parent::new::<QosPolicy>("qos_policy_id"),
            includes: |rule: &QosRule| rule.demand.rule_type() == QosRuleType::$rule_type,
            prepare: |_, input| {
                input.insert("type".into(), $word.into());
                Ok(())
            },
            ..Resource::new(name, plural, path)
        };
        [
            Resource {
                policy_name: concat!("policy_", $word, "_rule"),
                ..common(
                    concat!($word, "_rule"),
                    concat!($word, "_rules"),
                    concat!("/qos/policies/{id}/", $word, "_rules"),
                )
            },
            Resource {
                operations: &[Operation::Update, Operation::Delete],
                ..common(
                    concat!("alias_", $word, "_rule"),
                    concat!("alias_", $word, "_rules"),
                    concat!("/qos/alias_", $word, "_rules"),
                )
            },
        ]
    }};
}

/// In the order of [`QosRuleType::ALL`].
static RULES: LazyLock<[[Resource<QosRule>; 2]; 5]> = LazyLock::new(|| {
    [
        rules!(BandwidthLimit, "bandwidth_limit"),
        rules!(DscpMarking, "dscp_marking"),
        rules!(MinimumBandwidth, "minimum_bandwidth"),
        rules!(PacketRateLimit, "packet_rate_limit"),
        rules!(MinimumPacketRate, "minimum_packet_rate"),
    ]
});

pub fn register(routes: &mut Routes) {
    routes.collection(&POLICY);
    // Neutron has no alias for this one type, and so no policy for it.
    let known = RULES.iter().flatten().filter(|resource| resource.name != "alias_packet_rate_limit_rule");
    known.for_each(|resource| routes.collection(resource));
    routes.get("/qos/rule-types", list_types);
    routes.get("/qos/rule-types/{type}", show_type);
}

fn rule_attributes(rule_type: QosRuleType) -> Vec<Attribute<QosRule>> {
    let amount = |name, read| attribute(name, Shape::Int(0, MAX_AMOUNT), read).writable();
    let direction = || {
        attribute("direction", Shape::word(rule_type.directions()), |_, it: &QosRule| {
            it.demand.direction().as_str().into()
        })
        .writable()
    };
    let own = match rule_type {
        QosRuleType::BandwidthLimit => vec![
            amount("max_kbps", |_, it: &QosRule| limit(it).map(|limit| limit.kbps).into()).required(),
            amount("max_burst_kbps", |_, it| limit(it).map(|limit| limit.burst_kbits).into()),
            direction(),
        ],
        QosRuleType::DscpMarking => vec![
            attribute("dscp_mark", Shape::Int(0, 63), |_, it: &QosRule| match it.demand {
                Demand::Mark(dscp) => dscp.get().into(),
                _ => Datum::Absent,
            })
            .required()
            .changeable(),
        ],
        QosRuleType::MinimumBandwidth => vec![
            amount("min_kbps", |_, it| {
                if let Demand::Minimum(_, kbps) = it.demand { kbps.into() } else { Datum::Absent }
            })
            .required(),
            direction(),
        ],
        QosRuleType::PacketRateLimit => vec![
            amount("max_kpps", |_, it| packet_limit(it).map(|limit| limit.kpps).into()).required(),
            amount("max_burst_kpps", |_, it| packet_limit(it).map(|limit| limit.burst_kpackets).into()),
            direction(),
        ],
        QosRuleType::MinimumPacketRate => vec![
            amount("min_kpps", |_, it| {
                if let Demand::PacketMinimum(_, kpps) = it.demand { kpps.into() } else { Datum::Absent }
            })
            .required(),
            direction(),
        ],
    };
    let policy = attribute("qos_policy_id", Shape::Id, |_, it: &QosRule| Datum::id(it.policy))
        .unshown()
        .indexed(|cloud, id| look_up(&cloud.qos_rules.index.by_policy, id));
    [Attribute::id(), policy]
        .into_iter()
        .chain(own)
        .chain(Attribute::project().map(Attribute::unshown))
        .collect()
}

fn limit(rule: &QosRule) -> Option<Limit> {
    if let Demand::Limit(_, limit) = rule.demand { Some(limit) } else { None }
}

fn packet_limit(rule: &QosRule) -> Option<PacketLimit> {
    if let Demand::PacketLimit(_, limit) = rule.demand { Some(limit) } else { None }
}

/// Whoever sees a policy sees its rules there.
fn in_policy<'a>(view: &'a View, rule: &'a QosRule) -> Datum<'a> {
    let rule_type = rule.demand.rule_type();
    let shown = RULES[rule_type as usize][0].attributes.iter().filter(|attribute| attribute.is_shown);
    let members = shown.filter_map(|attribute| Some((attribute.name, attribute.read?(view, rule))));
    Datum::Object(members.collect())
        .with("qos_policy_id", Datum::id(rule.policy))
        .with("type", rule_type.as_str())
}

/// What Nova asks Placement for, on the port's behalf.
pub fn resource_request<'a>(view: &'a View, port: &'a Port) -> Datum<'a> {
    let requests = bandwidth::requests(view, port);
    if requests.is_empty() {
        return Datum::Null;
    }
    let ids = Datum::ids(requests.iter().map(|request| request.id));
    let groups = requests.into_iter().map(|request| {
        let resources = request.amounts.into_iter().map(|(class, amount)| (class, amount.into()));
        [
            ("id", Datum::id(request.id)),
            ("required", Datum::list(request.traits)),
            ("resources", Datum::Object(resources.collect())),
        ]
    });
    [("request_groups", Datum::list(groups)), ("same_subtree", ids)].into()
}

/// The directions in which each configured driver takes a type of rule, for the drivers that take it at all.
fn supporting_drivers(settings: &ServerSettings, rule_type: QosRuleType) -> Vec<(&str, Vec<RuleDirection>)> {
    let drivers = settings.ml2.mechanism_drivers.iter().map(|name| {
        let takes = |&it: &_| Driver::of(name, VnicType::Normal).support(rule_type.need(it)) == Support::Yes;
        let directions = rule_type.directions().iter().copied().filter(takes);
        (name.as_str(), Vec::from_iter(directions))
    });
    drivers.filter(|(_, directions)| !directions.is_empty()).collect()
}

async fn list_types(call: Call) -> Result<Reply> {
    call.authorize("get_rule_type", &Owned(call.project()))?;
    let asks = |key| call.query.pairs().any(|(name, value)| name == key && Datum::Bool(true).matches(value));
    let needed = match (asks("all_rules"), asks("all_supported")) {
        (true, true) => return Err(Fault::bad_request("Give all_rules or all_supported, not both.")),
        (true, false) => 0,
        (false, true) => call.settings().ml2.mechanism_drivers.len(),
        (false, false) => 1,
    };
    let types =
        QosRuleType::ALL.iter().filter(|&&it| supporting_drivers(call.settings(), it).len() >= needed);
    Ok(Reply::ok(&json!({"rule_types": Vec::from_iter(types.map(|it| json!({"type": it})))})))
}

/// It names the drivers, which are the operator's business.
async fn show_type(call: Call) -> Result<Reply> {
    ["get_rule_type", "admin_only"]
        .iter()
        .try_for_each(|rule| call.authorize(rule, &Owned(call.project())))
        .map_err(|fault| fault.named("NotAuthorized"))?;
    let not_found = |cause| {
        Fault::new(StatusCode::NOT_FOUND, "QosRuleTypeNotFound", format!("No such rule type: {cause}."))
    };
    let rule_type: QosRuleType = call.param("type").parse().map_err(not_found)?;
    let drivers = supporting_drivers(call.settings(), rule_type).into_iter();
    let drivers = drivers.map(|(name, directions)| json!({"name": name, "supported_parameters": parameters(rule_type, &directions)}));
    Ok(Reply::ok(&json!({"rule_type": {"type": rule_type, "drivers": Vec::from_iter(drivers)}})))
}

fn parameters(rule_type: QosRuleType, directions: &[RuleDirection]) -> Vec<Value> {
    let parameter = |name, kind, values| json!({"parameter_name": name, "parameter_type": kind, "parameter_values": values});
    let amount = |name| parameter(name, "range", json!({"start": 0, "end": MAX_AMOUNT}));
    let direction = parameter("direction", "choices", json!(directions));
    match rule_type {
        QosRuleType::BandwidthLimit => vec![amount("max_kbps"), amount("max_burst_kbps"), direction],
        QosRuleType::DscpMarking => vec![parameter("dscp_mark", "choices", json!(Dscp::VALID))],
        QosRuleType::MinimumBandwidth => vec![amount("min_kbps"), direction],
        QosRuleType::PacketRateLimit => vec![amount("max_kpps"), amount("max_burst_kpps"), direction],
        QosRuleType::MinimumPacketRate => vec![amount("min_kpps"), direction],
    }
}
