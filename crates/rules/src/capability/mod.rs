//! Nothing is stored that its back end would leave out. The [table](table::row) says what each can do.
//!
//! A request is refused if no back end of the cloud has what it needs. If some do, a port binds only to those, and
//! cannot come to need what its driver lacks. The same goes for the features that an agent or external driver announces.

mod table;
#[cfg(test)]
mod tests;

use baryon_config::ServerSettings;
use baryon_model::Capability::{
    DscpMarking, EgressLimit, IngressLimit, MinimumBandwidth, MinimumPacketRate, PacketRateLimit,
};
use baryon_model::{
    Binding, Capabilities, Capability, DhcpOption, Port, Provider, Snapshot, Software, Text, VnicType,
};
pub use table::{Driver, Support, provider_has};
use table::{Row, row};

use crate::error::refuse;
use crate::{Context, Result, provider};

/// Version 0.1 stored these where no driver had them. They stay left out there, which opens nothing, and keep no
/// port from binding.
const ONCE_STORED_UNCHECKED: [Capability; 2] = [Capability::UdpLiteDccpPorts, Capability::AnyDhcpOption];

/// Only OVN lacks any DHCP option, so no agent has to announce that.
fn needs(cloud: &Snapshot, port: &Port) -> Capabilities {
    let mut needs = cloud.needs_of(port);
    needs.extend(dhcp_options_beyond_ovn(port).next().map(|_| Capability::AnyDhcpOption));
    needs
}

/// Those that the port needs and OVN cannot send, and why. Bare metal needs none of them: Ironic sets the options of
/// both IP versions in one request, so refusing one would keep the machine from booting by the other.
pub(crate) fn dhcp_options_beyond_ovn(port: &Port) -> impl Iterator<Item = (&DhcpOption, &'static str)> {
    baryon_dhcp::ovn::unsupported(&port.dhcp_options)
        .filter(|_| port.binding.vnic_type != VnicType::Baremetal)
}

/// Whether one of the cloud's back ends has it.
pub fn is_offered(settings: &ServerSettings, capability: Capability) -> bool {
    match row(capability) {
        Row::Drivers(_) => drivers_say(settings, capability, Support::Yes),
        Row::Providers(_) => provider::list(settings)
            .iter()
            .any(|listed| can_run(settings, &listed.provider) && provider_has(&listed.provider, capability)),
    }
}

fn drivers_say(settings: &ServerSettings, capability: Capability, support: Support) -> bool {
    let names = settings.ml2.mechanism_drivers.iter();
    names.map(|name| Driver::of(name, VnicType::Normal)).any(|driver| driver.support(capability) == support)
}

fn is_refused(settings: &ServerSettings, capability: Capability) -> bool {
    drivers_say(settings, capability, Support::No) && !is_offered(settings, capability)
}

/// Other providers than `linux` plug their routers' ports themselves.
fn can_run(settings: &ServerSettings, provider: &Provider) -> bool {
    *provider != Provider::Linux || is_offered(settings, Capability::RouterPorts)
}

/// For a record that ports will need this for.
pub(crate) fn ensure_offered(cx: &Context, need: Capability) -> Result<()> {
    if is_refused(cx.settings, need) {
        refuse!(Invalid "UnsupportedByBackend", "No mechanism driver of this cloud can {}.", need.action());
    }
    Ok(())
}

pub(crate) fn ensure_provider_has(cx: &Context, provider: &Provider, need: Capability) -> Result<()> {
    if !can_run(cx.settings, provider) && need == Capability::Routers {
        return ensure_offered(cx, Capability::RouterPorts);
    }
    if !provider_has(provider, need) {
        refuse!(Invalid "UnsupportedByBackend", "The router's provider cannot {}.", need.action());
    }
    Ok(())
}

pub(crate) fn ensure_router_has(cx: &Context, router: &baryon_model::Router, need: Capability) -> Result<()> {
    router.providers().try_for_each(|provider| ensure_provider_has(cx, provider, need))
}

/// Whether a port can change as asked where it is bound.
pub(crate) fn ensure_port_can_change(cx: &Context, old: &Port, new: &Port) -> Result<()> {
    needs(cx, new).difference(&needs(cx, old)).try_for_each(|&gained| ensure_bindings_have(cx, new, gained))
}

/// Whether a port can come to need this where it is bound.
pub(crate) fn ensure_bindings_have(cx: &Context, port: &Port, need: Capability) -> Result<()> {
    let carrier = if port.bindings().filter_map(driver_of).any(|driver| lacks(cx, driver, need)) {
        "a driver that"
    } else if port
        .bindings()
        .any(|it| it.bottom().is_some_and(|level| is_unannounced(cx, it, &level.driver, need)))
    {
        "an agent or driver whose release"
    } else {
        return Ok(());
    };
    let message = format!("Port {} is bound by {carrier} cannot {}.", port.id, need.action());
    match need {
        EgressLimit | IngressLimit | DscpMarking | MinimumBandwidth | PacketRateLimit | MinimumPacketRate => {
            refuse!(Conflict "QosRuleNotSupported", "{message}")
        }
        _ => refuse!(Conflict "UnsupportedByBackend", "{message}"),
    }
}

/// Why a driver cannot make this binding. What the table denies it is no reason if it carries the port already:
/// the port loses nothing by moving.
pub(crate) fn objection(cx: &Context, port: &Port, binding: &Binding, name: &Text) -> Option<String> {
    let driver = Driver::of(name, binding.vnic_type);
    let is_new = port.bindings().all(|other| driver_of(other) != Some(driver));
    needs(cx, port).into_iter().find_map(|need| {
        if is_unannounced(cx, binding, name, need) {
            let release = &doer(cx, binding, name, need)?.release;
            return Some(format!(
                "on {} its release {release} lacks the feature {need}: upgrade it",
                binding.host
            ));
        }
        (is_new && lacks(cx, driver, need)).then(|| format!("it cannot {}", need.action()))
    })
}

/// What a bound port needs, and the driver that carries it cannot do.
pub fn unmet_needs(cloud: &Snapshot, port: &Port) -> Capabilities {
    driver_of(&port.binding).map(|driver| needs_beyond(cloud, port, driver)).unwrap_or_default()
}

pub fn needs_beyond(cloud: &Snapshot, port: &Port, driver: Driver) -> Capabilities {
    let mut needs = needs(cloud, port);
    needs.retain(|&need| matches!(row(need), Row::Drivers(_)) && driver.support(need) == Support::No);
    needs
}

/// Whether the program that carries a bound port has come back without a feature that the port needs.
pub(crate) fn is_outgrown(cx: &Context, port: &Port, binding: &Binding) -> bool {
    let Some(level) = binding.bottom() else { return false };
    cx.needs_of(port).into_iter().any(|need| is_unannounced(cx, binding, &level.driver, need))
}

/// Whether the driver would do it, and the program that does the driver's work on this host does not know how.
fn is_unannounced(cx: &Context, binding: &Binding, driver: &Text, need: Capability) -> bool {
    doer(cx, binding, driver, need).is_some_and(|software| !software.features.contains(&need))
}

/// The program of Baryon's that would do it, and so has to announce it.
fn doer<'a>(cloud: &'a Snapshot, binding: &Binding, driver: &Text, need: Capability) -> Option<&'a Software> {
    match row(need) {
        Row::Providers(_) => cloud.agents.software_on(&binding.host),
        Row::Drivers(_) => {
            let does = Driver::of(driver, binding.vnic_type).support(need) == Support::Yes;
            cloud.software_of(driver, &binding.host).filter(|_| does && need != Capability::AnyDhcpOption)
        }
    }
}

fn lacks(cx: &Context, driver: Driver, need: Capability) -> bool {
    let is_excused = || ONCE_STORED_UNCHECKED.contains(&need) && is_refused(cx.settings, need);
    matches!(row(need), Row::Drivers(_)) && driver.support(need) == Support::No && !is_excused()
}

fn driver_of(binding: &Binding) -> Option<Driver> {
    Some(Driver::of(&binding.bottom()?.driver, binding.vnic_type))
}
