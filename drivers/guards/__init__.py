"""The rules that span several devices, enforced on every call. They add to a hardware interlock and replace none."""
