# shellcheck shell=bash
# stack.sh does nearly all through the functions in lib/baryon. This is the rest.

if [[ $1 == stack && $2 == extra && $NEUTRON_CREATE_INITIAL_NETWORKS == True ]] && is_service_enabled q-svc; then
    baryon_become_public_gateway
fi
