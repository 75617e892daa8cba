- name: Read the settings of Neutron's agents
  ansible.builtin.shell: for file in {{ agent_files | map('quote') | join(' ') }}; do [ ! -e "$file" ] || { cat "$file"; echo; }; done
  changed_when: false
  register: settings
  no_log: true

- name: Issue the host's token
  ansible.builtin.command:
    argv: "{{ ['baryon', 'credential', '--os-cloud', baryon_cloud, 'issue', 'agent', neutron_host] + rights }}"
  vars:
    rights: "{{ [] if is_network_node else ['--no-routers'] }}"
  delegate_to: localhost
  become: false
  register: token
  no_log: true

- name: Write the agent's config
  ansible.builtin.copy:
    dest: /etc/baryon/agent.conf
    mode: "0600"
    backup: true
    content: |
      {{ settings.stdout }}
      [DEFAULT]
      host = {{ neutron_host }}
      state_path = {{ agent_state_path }}
      [baryon]
      server_url = {{ baryon_url }}
      token = {{ token.stdout }}
      backend = {{ backend }}
      run_routers = {{ is_network_node and backend != 'ovn' }}
      take_over = true
      {{ agent_settings }}
  no_log: true

- name: Check the host, its config and its token, while nothing has changed yet
  ansible.builtin.command: baryon doctor --agent-config-file /etc/baryon/agent.conf
  changed_when: false

- name: Stop Neutron's agents
  ansible.builtin.command: "{{ stop_service }} {{ agents | join(' ') }}"
  when: agents | length > 0

- name: Start Baryon's
  ansible.builtin.command: "{{ start_service }} baryon-agent"

- name: Wait until it has removed Neutron's firewall or metadata proxies. If it does not, its log says why
  ansible.builtin.shell: "! { iptables-save; ip netns; } 2>&1 | grep -q -e neutron-linuxbri -e ^ovnmeta-"
  changed_when: false
  register: gone
  until: gone.rc == 0
  retries: 120
  delay: 1
