"""What each metric and each system is, in a sentence for a reader of the results page."""

METRICS = {
    "lsd": "Log-spectral distance: how far the spectrogram is from the original's. 0 is perfect.",
    "pesq": "Predicts how audible the differences from the original are, from 1 (very) to 4.64.",
    "stoi": "Predicts how well the words can be understood, from 0 to 1.",
    "si_sdr": "How closely the waveform follows the original's, in dB. Any guess lowers it.",
    "si_snr": "As SI-SDR, in dB, after removing any constant offset.",
    "nisqa": "Predicts listeners' rating, from 1 to 5, without hearing the original.",
    "visqol": "Predicts listeners' rating, from 1 to 5, from the likeness to the original.",
    "level": "The added band's loudness against the original's. Below 0, it is too quiet.",
    "wer": "Word error rate: the share of words that were misheard, dropped or added.",
    "cer": "Character error rate: as the word error rate, but counted in letters.",
    "mel_l1": "The mean difference between the predicted and the true mel spectrogram.",
    "ssim": "How alike the predicted and the true mel spectrogram are as images, up to 1.",
    "phone_accuracy": "The share of frames whose speech sound was named correctly.",
}

SYSTEMS = {
    "input": "what the model was given",
    "output": "what the model made",
    "reference": "the real recording",
    "baseline": "a constant guess, which learns nothing",
    "text": "the words that the model itself read",
    "vocoded_reference": "the real recording's mel spectrogram, through the same vocoder",
    "griffin_lim": "a classic vocoder that needs no training",
    "griffin_lim_blurred": "the classic vocoder, given blurred mel spectrograms",
    "output_blurred": "the model, given blurred mel spectrograms",
}
