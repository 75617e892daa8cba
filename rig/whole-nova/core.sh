# shellcheck shell=bash
# shellcheck disable=SC2154  # scripts/whole-nova sets them
# Baryon's core parts under Nova. They need the jobs boot and floating.

job_addressless() {
    local bare mac
    bare=$(member port create --network private --no-fixed-ip --disable-port-security bare -f value -c id)
    mac=$(net "ports/$bare" .port.mac_address)
    if [ "$backend" = routed ]; then
        # Not to web: Nova would ask for this port at each later migration.
        refuse "a port with no address is not attached by an l3 driver" member server add port peer "$bare"
        check "the reason is its connectivity" net "baryon/ports/$bare/diagnosis" 'tostring | test("needs l2 connectivity")'
        openstack port delete "$bare" # Nova has left it as the guest's, which a member may not delete.
        return
    fi
    check "Nova attaches a port with no address" member server add port web "$bare"
    check "it is active" await 60 slowly net "ports/$bare" '.port.status == "ACTIVE"'
    check "the guest has it" await 60 slowly web "ip link | grep $mac"
    check "it is detached" member server remove port web "$bare"
    check "its tap goes" await 60 slowly eval "same \"\$(taps $bare)\" ''"
    member port delete "$bare"
}

job_flavor() {
    local profile flavor
    [[ $backend == ovn ]] || return 0
    profile=$(api POST 9696/v2.0/service_profiles '{"service_profile": {"driver": "linux"}}' | jq -er .service_profile.id)
    flavor=$(api POST 9696/v2.0/flavors "{\"flavor\": {\"name\": \"linux\", \"service_type\": \"L3_ROUTER_NAT\",
        \"service_profiles\": [\"$profile\"]}}" | jq -er .flavor.id)
    {
        member floating ip unset --port "$floating"
        member router remove subnet router private
        member router set --name ovn router
        member router create --flavor-id "$flavor" --external-gateway public router
        member router add subnet router private
        member floating ip set --port web "$floating"
    } >/dev/null
    check "a router of the flavor linux carries the floating IP" pings outside "$floating" 120
    check "OVN has only the other router" same "$(nb lr-list | wc -l)" 1
    well "beside OVN"
    member router delete ovn
}
