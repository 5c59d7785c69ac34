"""Train the shipped HSCNN-R and replace hscnn_r.onnx. It takes about three minutes on one core.

pip install ".[train]"
python -m specrec_data.train_network
"""

from tqdm import tqdm

import specrec_core as sr
from specrec_core.methods.networks.hscnn import HSCNNR, PRETRAINED_PATH


def main() -> None:
    camera = sr.load_camera(illuminant="D65")
    scenes, validation = sr.training_scenes(160, seed=0), sr.training_scenes(16, seed=1)
    network = HSCNNR(epochs=24, steps=250, stops=2, camera=camera)
    bar = tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")
    with bar, sr.watch_progress(lambda _, fraction: bar.update(fraction - bar.n)):
        network.fit(
            camera.capture(scenes), scenes, validation=(camera.capture(validation), validation)
        )
    print(network.history_.mrae.to_pandas())
    network.export(PRETRAINED_PATH, overwrite=True)


if __name__ == "__main__":
    main()
