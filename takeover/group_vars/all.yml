# How this cloud was deployed. Change it here, or with `-e @FILE`.

# linuxbridge or ovn
backend: linuxbridge

# Where the hosts reach Baryon's servers, separated by commas.
baryon_url: https://controller-1:9697
# Two clouds of clouds.yaml on the machine that runs Ansible, both an admin's. Empty for a cloud without Nova.
openstack_cloud: neutron
baryon_cloud: baryon

# Each is followed by a service's name. Stopping an agent must leave the programs that it started running,
# as a unit with KillMode=process does.
start_service: systemctl enable --now
stop_service: systemctl disable --now
restart_service: systemctl restart

neutron_services: [neutron-server]
# Add neutron-sriov-nic-agent, and on OVN neutron-dhcp-agent, where they run.
compute_agents: "{{ ['neutron-ovn-metadata-agent'] if backend == 'ovn' else ['neutron-linuxbridge-agent'] }}"
network_agents: "{{ [] if backend == 'ovn' else ['neutron-linuxbridge-agent', 'neutron-l3-agent', 'neutron-dhcp-agent'] }}"
# They serve the guests of every host that has not switched, so they stop last, with Neutron's servers.
metadata_agents: "{{ [] if backend == 'ovn' else ['neutron-metadata-agent'] }}"

neutron_conf: /etc/neutron/neutron.conf
neutron_paste: /etc/neutron/api-paste.ini
# Any directory from which Neutron's Python imports.
neutron_modules: /usr/lib/python3/dist-packages
# Baryon's agent gets the settings of those of these files that a host has.
agent_files:
  - /etc/neutron/plugins/ml2/linuxbridge_agent.ini
  - /etc/neutron/plugins/ml2/sriov_agent.ini
  - /etc/neutron/dhcp_agent.ini
  - /etc/neutron/metadata_agent.ini
  - /etc/neutron/neutron_ovn_metadata_agent.ini
# Further lines for that config, from its section [baryon] on. A network node without a local_ip needs
# "election_ip = ADDRESS". What the agents took from neutron.conf, such as dhcp_lease_duration, belongs here too.
agent_settings: ""
agent_state_path: /var/lib/baryon-agent

neutron_host: "{{ inventory_hostname }}"
is_network_node: "{{ 'network_nodes' in group_names }}"
agents: >-
  {{ ((compute_agents if 'compute_nodes' in group_names else []) + (network_agents if is_network_node else [])) | unique }}
