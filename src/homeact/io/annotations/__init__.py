"""Readers for the exports of annotation tools: CVAT, Label Studio and ELAN."""
