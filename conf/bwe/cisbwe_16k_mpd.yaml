# The published generator against AP-BWE's critics, which have MPD in place of the chaos critics.
base: ap_bwe_16k.yaml
generator: cisbwe
generator_conf: {initial_deviation: 0.02, norm_eps: 1.0e-6}
