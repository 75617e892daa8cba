//! Tells Placement what the scheduler needs to know: each device's bandwidth, and each routed segment's hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use baryon_model::{
    Change, Direction, IpRange, IpVersion, NetworkSegment, PacketRates, RuleDirection, SegmentId, Snapshot,
    Uuid,
};
use baryon_openstack::placement::{Known, Parent, Placement, Provider};
use baryon_rules::binding::bandwidth::{
    BandwidthProvider, packet_class, physnet_trait, resource_class, vnic_trait,
};
use baryon_watch::Store;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tracing::warn;

/// How often to check all, and so how long a host that Nova adds late may be missing from its aggregates.
const REPAIR_INTERVAL: Duration = Duration::from_secs(120);
const RETRY_PAUSE: Duration = Duration::from_secs(3);

/// Never returns.
pub async fn run(store: &Store, placement: &Placement) {
    let mut known = Known::default();
    let (mut feed, mut complaints) = (store.follow(), BTreeSet::new());
    let mut next_repair = Instant::now() + REPAIR_INTERVAL;
    loop {
        if Instant::now() >= next_repair {
            // Others can change Placement too.
            known = Known::default();
            next_repair = Instant::now() + REPAIR_INTERVAL;
        }
        let errors = placement.converge(&mut known, &providers(&store.snapshot())).await;
        let errors: BTreeSet<String> = errors.iter().map(ToString::to_string).collect();
        errors
            .difference(&complaints)
            .for_each(|error| warn!("cannot report to Placement, and will try again: {error}"));
        complaints = errors;
        let deadline = if complaints.is_empty() { next_repair } else { Instant::now() + RETRY_PAUSE };
        let news = async { while feed.next().await.changes().is_some_and(|mut all| !all.any(matters)) {} };
        let _ = timeout_at(deadline, news).await;
    }
}

fn matters(change: &Change) -> bool {
    match change {
        Change::Agent(delta) => delta.alters(|agent| &agent.job),
        Change::Subnet(delta) => delta.sides().any(|subnet| subnet.segment.is_some()),
        _ => false,
    }
}

fn providers(cloud: &Snapshot) -> Vec<Provider> {
    let suppliers = cloud.agents.iter().filter_map(|agent| BandwidthProvider::of(agent));
    let routed =
        cloud.segments.all_of(cloud.subnets.index.by_segment.keys_from(SegmentId(Uuid::nil())).copied());
    suppliers.flat_map(|supplier| of_agent(&supplier)).chain(routed.map(|it| of_segment(cloud, it))).collect()
}

fn of_agent(supplier: &BandwidthProvider) -> Vec<Provider> {
    let vnic_traits: BTreeSet<String> = supplier.vnic_types.iter().copied().map(vnic_trait).collect();
    let (id, name) = supplier.provider();
    let parent = Some(Parent::Host(supplier.hypervisor.clone()));
    let inventories = |totals: &[(&'static str, u32)]| {
        BTreeMap::from_iter(totals.iter().filter(|(_, total)| *total > 0).map(|&(class, total)| {
            let mut inventory = json!(supplier.bandwidth.inventory);
            inventory["total"] = total.into();
            (class, inventory)
        }))
    };
    let PacketRates { any, egress, ingress } = supplier.bandwidth.packet_rates;
    let rates =
        [(RuleDirection::Any, any), (RuleDirection::Egress, egress), (RuleDirection::Ingress, ingress)];
    let rates = inventories(&rates.map(|(direction, total)| (packet_class(direction), total)));
    let agent = Provider { id, name, parent, traits: vnic_traits, inventories: rates, aggregate: None };
    let devices = supplier.devices().map(|(capacity, physnet)| {
        let (id, name) = supplier.provider_of(capacity);
        let totals = [(Direction::Egress, capacity.egress), (Direction::Ingress, capacity.ingress)];
        let inventories = inventories(&totals.map(|(direction, total)| (resource_class(direction), total)));
        let traits = agent.traits.iter().cloned().chain([physnet_trait(physnet)]).collect();
        let parent = Some(Parent::Own(agent.id));
        Provider { id, name, parent, traits, inventories, aggregate: None }
    });
    let devices: Vec<_> = devices.collect();
    if devices.is_empty() && agent.inventories.is_empty() { devices } else { [vec![agent], devices].concat() }
}

fn of_segment(cloud: &Snapshot, record: &NetworkSegment) -> Provider {
    let hosts = cloud.agents.iter().filter(|agent| agent.job.reaches(&record.segment));
    Provider {
        id: record.id.0,
        name: format!("Neutron segment id {}", record.id),
        parent: None,
        traits: BTreeSet::new(),
        inventories: addresses(cloud, record).map(|it| ("IPV4_ADDRESS", it)).into_iter().collect(),
        aggregate: Some(hosts.map(|agent| agent.host.clone()).collect()),
    }
}

/// Counted as Neutron does: the pools and the gateways, of which gateways and DHCP are reserved.
fn addresses(cloud: &Snapshot, record: &NetworkSegment) -> Option<Value> {
    let (mut total, mut reserved) = (0, 0);
    let subnets = cloud.subnets.by_segment(record.id);
    for subnet in subnets.filter(|it| it.ip_version() == IpVersion::V4 && !it.allocation_pools.is_empty()) {
        let size = |pool: &IpRange| IpRange::number(pool.end) - IpRange::number(pool.start) + 1;
        let gateways = u128::from(subnet.gateway.is_some());
        total += subnet.allocation_pools.iter().map(size).sum::<u128>() + gateways;
        reserved += gateways + u128::from(subnet.dhcp);
    }
    let total = total.min(i32::MAX as u128) as u32;
    (total > 0).then(
        || json!({"total": total, "reserved": reserved as u32, "min_unit": 1, "max_unit": 1, "step_size": 1}),
    )
}
