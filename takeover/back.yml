# The way back, for the hosts. Run thaw.yml first, and stop Baryon's servers before that.
# All hosts go together: a router's hosts would not hear each other if some were Neutron's and some Baryon's.
- hosts: compute_nodes:network_nodes
  gather_facts: false
  tasks:
    - name: Stop Baryon's agent
      ansible.builtin.command: "{{ stop_service }} baryon-agent"

    - name: See whether the host has switched at all
      ansible.builtin.command: grep -qs ^take_over /etc/baryon/agent.conf
      changed_when: false
      failed_when: false
      register: switched

    - name: Remove what would be in Neutron's way
      ansible.builtin.command: baryon hand-back --config-file /etc/baryon/agent.conf
      when: switched.rc == 0
      register: first
      failed_when: first.rc > 1

    - name: Start Neutron's agents
      ansible.builtin.command: "{{ start_service }} {{ agents | join(' ') }}"
      when: agents | length > 0

    - name: Remove Baryon's rules, once Neutron's are in
      ansible.builtin.command: baryon hand-back --config-file /etc/baryon/agent.conf
      when: switched.rc == 0
      register: last
      until: last.rc == 0
      retries: 300
      delay: 2
