"""What every part uses: errors, messages, threads and safe writing."""
