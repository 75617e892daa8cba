# The way back, for the servers: undoes freeze.yml and stop.yml.
- hosts: neutron_servers
  gather_facts: false
  tasks:
    - name: Take the freeze out of the config
      ansible.builtin.blockinfile: {path: "{{ neutron_conf }}", marker: "# {mark} OF THE FREEZE", state: absent}

    - name: Stop Neutron, if it runs
      ansible.builtin.command: "{{ stop_service }} {{ neutron_services | join(' ') }}"

    - name: Start it
      ansible.builtin.command: "{{ start_service }} {{ neutron_services | join(' ') }}"

- hosts: network_nodes
  gather_facts: false
  tasks:
    - name: Start Neutron's metadata agent
      ansible.builtin.command: "{{ start_service }} {{ metadata_agents | join(' ') }}"
      when: metadata_agents | length > 0
