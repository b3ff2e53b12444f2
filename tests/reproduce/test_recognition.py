from foveal.reproduce import recognition


def test_the_default_keeps_its_accuracy_on_the_first_draw(data):
    accuracy, unknown = (
        {row[0]: [float(cell.split()[0]) for cell in row[2:] if "±" in cell] for row in table.rows}
        for table in recognition.tables(data, draws=1)
    )
    floors = {"eth80-short": 96.5, "eth80-full": 97.5, "eth80-clutter": 90, "coil-open": 98}
    for protocol, floor in floors.items():
        foveal, *baselines = accuracy[protocol]
        assert foveal >= max(floor, *baselines), protocol
    assert 1 < unknown["eth80-short"][0] < 10
    assert unknown["coil-open"][2] > 0.95
