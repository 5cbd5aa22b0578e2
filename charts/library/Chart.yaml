apiVersion: v2
name: library
description: The templates that Hubside's charts share
type: library
version: 0.3.0
