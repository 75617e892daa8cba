"""Imports the Neutron that the requests have filled, and verifies that as an admin and as a member."""

import json
import os
import pathlib
import subprocess
import tempfile


def check(options, member):
    """Returns whether all passed. `member` is the name of a user and of its project."""

    def cloud(name):
        auth = {
            "auth_url": options.keystone,
            "username": name,
            "project_name": name,
            "password": options.password,
        }
        auth |= {"user_domain_id": "default", "project_domain_id": "default"}
        return {"auth": auth, "network_endpoint_override": options.neutron}

    with tempfile.TemporaryDirectory() as directory:
        clouds, config = pathlib.Path(directory, "clouds.yaml"), pathlib.Path(directory, "server.conf")
        clouds.write_text(json.dumps({"clouds": {"admin": cloud("admin"), "member": cloud(member)}}))
        southbound = options.neutron_nb.replace("nb.sock", "sb.sock")
        config.write_text(
            f"{options.config.read_text()}[DEFAULT]\nstate_path = {directory}\n"
            "[ml2_type_geneve]\nvni_ranges = 1:4000\n[ml2_type_vxlan]\nvni_ranges = 1:1000\n"
            f"[ovn]\novn_nb_connection = {options.neutron_nb}\novn_sb_connection = {southbound}\n"
        )

        def passes(*words):
            command = [options.binary, "import", "--os-cloud", "admin", "--config-file", config, *words]
            done = subprocess.run(
                command, env=os.environ | {"OS_CLIENT_CONFIG_FILE": clouds}, capture_output=True, text=True
            )
            print(done.stdout + done.stderr if done.returncode else done.stdout.splitlines()[-1])
            return done.returncode == 0

        return passes() and passes("--final") and passes("--verify", "--member-cloud", "member")
