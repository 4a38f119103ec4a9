from safeflie.hardware.mailbox import Mailbox


def test_only_the_newest_value_is_kept_and_a_torn_one_is_never_read():
    writer = Mailbox()
    reader = Mailbox(writer.descriptors)
    assert reader.command.get() == ()
    for number in range(100_000):  # more than any pipe holds, with nobody reading
        writer.command.put((number, 1.0))
        writer.command_bell.ring()
    assert reader.command.get() == (99_999, 1.0)
    writer.command._memory[writer.command._start + 10] ^= 0xFF
    assert reader.command.get() == (99_999, 1.0)
    writer.close()
